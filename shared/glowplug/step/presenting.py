"""Turns a list into the answer that the app gets."""

from collections.abc import Collection

from glowplug.catalogue.catalogue import Catalogue
from glowplug.contracts import limits, wire
from glowplug.contracts.answers import Recommendation, Recommended
from glowplug.contracts.events import Request
from glowplug.contracts.items import Item, ItemDetails
from glowplug.ranking.picks import Picks
from glowplug.ranking.reasons import spell_out
from glowplug.step.lists import recommendation_id
from glowplug.users.state import Answer, owner_hash


def present(served: Answer, picks: Picks, request: Request, catalogue: Catalogue) -> Recommendation:
    columns = zip(picks.item_ids, picks.scores, picks.reasons, strict=True)
    answer = Recommendation(
        user_id=request.asked_as or request.user_id,
        request_id=request.request_id,
        recommendation_id=recommendation_id(
            owner_hash(request.user_id), served.time, served.first_turn, served.page_chain
        ),
        items=[
            Recommended(item_id, score, catalogue.title(item_id), spell_out(catalogue, reason))
            for item_id, score, reason in columns
        ],
        policy=served.policy,
        model_version=served.model_version,
        placement=served.placement,
        arm=served.arm,
    )
    if request.include:
        for listed in answer.items:
            if item := catalogue.items.get(listed.item_id):
                _include(listed, item, request.include)
        check_size([answer])
    return answer


def check_size(answers: list[Recommendation]) -> None:
    if len(wire.encode(answers)) > limits.ANSWER_BYTES:
        raise ValueError(f"`include` makes the answer larger than {limits.ANSWER_BYTES:,} bytes")


def _include(listed: Recommended, item: Item, names: Collection[str]) -> None:
    """In the item's own shape: a name that is no field of items is an attribute."""
    attributes = [name for name in names if name not in ItemDetails.__struct_fields__]
    if attributes:
        listed.attributes = {
            name: item.attributes[name] for name in attributes if name in item.attributes
        }
    for name in set(names).difference(attributes):
        setattr(listed, name, getattr(item, name))
