"""Handles recommendation requests and their retries."""

from collections.abc import Sequence
from itertools import count
from operator import attrgetter
from zlib import crc32

import msgspec
from msgspec.structs import replace

from glowplug.catalogue.catalogue import Catalogue
from glowplug.config.placements import Placement, base_of
from glowplug.contracts import limits
from glowplug.contracts.answers import Recommendation
from glowplug.contracts.errors import RequestConflictError
from glowplug.contracts.events import Request, RequestBody, Requests
from glowplug.contracts.outcomes import Shown
from glowplug.policies import is_trained, policy_type
from glowplug.ranking.picks import Picks
from glowplug.ranking.rank import rank
from glowplug.ranking.reasons import number_and_item
from glowplug.step.experiments import enrol
from glowplug.step.lists import chain_of, pages_up_to
from glowplug.step.presenting import check_size, present
from glowplug.step.silence import close_lists
from glowplug.step.world import Output, Result, World
from glowplug.users.rows import IMPRESSIONS, NO_ARM
from glowplug.users.state import Answer, UserState, attempt_hash, short_hash
from glowplug.users.trimming import trim

_REMEMBERED_ANSWERS = 8

_pack = msgspec.msgpack.Encoder(order="deterministic").encode
_unpack_picks = msgspec.msgpack.Decoder(Picks).decode
_body_of = attrgetter(*RequestBody.__struct_fields__)


def answer_all(state: UserState, batch: Requests, world: World, now: float) -> Result:
    outputs: list[Output] = []
    taken: list[str] = []
    for request in batch.requests:
        state, more = answer(state, request, world, now, taken)
        outputs += more
        taken += [
            item.item_id for one in more if isinstance(one, Recommendation) for item in one.items
        ]
    if any(request.include for request in batch.requests):
        check_size([one for one in outputs if isinstance(one, Recommendation)])
    return state, outputs


def answer(
    state: UserState, request: Request, world: World, now: float, taken: Sequence[str] = ()
) -> Result:
    """Answers a request, with none of the items that are `taken`. The answer is the last output."""
    if request.deadline is not None and now > request.deadline:
        return state, []
    model, rules = world.model, world.rules
    if request.request_id is not None and not request.preview:
        for earlier in state.answers:
            if earlier.request_id == request.request_id:
                return _repeat(state, earlier, request, model.catalogue, now)

    terms = world.terms_of(request)
    base = base_of(terms.placement)
    policy = terms.policy if is_trained(terms.policy, model.trained) else "default"
    if request.after:
        taken = [*taken, *pages_up_to(state, request.after)]
    picks = rank(model, rules, state, request, base, terms.layers, policy, taken, now)
    first_turn = state.turns + 1
    served = Answer(
        request.request_id or "",
        body_hash(request) if request.request_id else None,
        attempt_hash(request.request_id, request.deadline),
        now,
        request.placement,
        policy,
        model.version,
        first_turn,
        _pack(picks) if request.request_id else b"",
        chain_of(request.after) if request.after else 0,
        terms.arm,
    )
    recommendation = present(served, picks, request, model.catalogue)
    if request.preview:
        return state, [recommendation]

    state = state.copy()
    silence = close_lists(state, request.user_id, now, rules, [request.placement])
    assigned = terms.is_assigned and policy == terms.policy
    page_chain = served.page_chain or crc32(recommendation.recommendation_id.encode())
    _record(state, served, picks, base, assigned, page_chain)
    if request.favourite_categories is not None:
        state.favourites = request.favourite_categories
    arm_names = model.cached(policy_type(policy)).arm_names
    shown = Shown(
        user_id=request.user_id,
        time=now,
        source=state.source,
        policy=policy,
        assigned=assigned,
        model_version=model.version,
        first_turn=served.first_turn,
        positions=dict(zip(picks.item_ids, count())),
        recommendation_id=recommendation.recommendation_id,
        placement=request.placement,
        arms=["" if arm == NO_ARM else arm_names[arm] for arm in picks.arms] if arm_names else [],
        reasons=[item.reason.kind for item in recommendation.items],
        reason_items=[item.reason.item_id for item in recommendation.items],
        context=request.context,
        context_items=request.context_items,
        favourite_categories=request.favourite_categories,
        experiment=terms.experiment.name if terms.experiment else None,
        arm=terms.arm,
    )
    enrolled = (
        enrol(state, request.user_id, terms.experiment, world, now) if terms.experiment else []
    )
    return state, [*silence, *enrolled, shown, recommendation]


def body_hash(request: RequestBody) -> int:
    """The same for every try of one request."""
    return short_hash(_pack(_body_of(request)))


def _repeat(
    state: UserState, served: Answer, request: Request, catalogue: Catalogue, now: float
) -> Result:
    if served.body_hash not in (None, body_hash(request)):
        raise RequestConflictError
    if (attempt := attempt_hash(request.request_id, request.deadline)) != served.attempt:
        # The list now belongs to this attempt, so that retracting an earlier one leaves it alone.
        shown = IMPRESSIONS.array(state.impressions).copy()
        shown["attempt"][shown["attempt"] == served.attempt] = attempt
        repeated = replace(served, attempt=attempt)
        answers = tuple(repeated if other is served else other for other in state.answers)
        state = replace(state, impressions=shown.tobytes(), answers=answers)
    recommendation = present(served, _unpack_picks(served.picks), request, catalogue)
    servable, row_of = catalogue.servable(now), catalogue.row_of
    recommendation.items = [
        item
        for item in recommendation.items
        if item.item_id in row_of and servable[row_of[item.item_id]]
    ]
    return state, [recommendation]


def _record(
    state: UserState,
    served: Answer,
    picks: Picks,
    placement: Placement,
    assigned: bool,
    page_chain: int,
) -> None:
    """In a feed, each item is a weak skip at once. Only telling the log waits for the silence."""
    of_the_list = (
        served.first_turn,
        served.time,
        state.name_index(served.placement),
        state.name_index(served.policy),
        assigned,
        placement.rests,
        placement.silence_is_skip,
        served.model_version,
        served.attempt,
        served.first_turn,
        page_chain,
        0,
    )
    state.impressions += b"".join(
        [
            IMPRESSIONS.pack(
                state.slot_of(item_id),
                position,
                arm,
                reason,
                state.slot_of(named) + 1 if named else 0,
                *of_the_list,
            )
            for item_id, position, arm, (reason, named) in zip(
                picks.item_ids, count(), picks.arms, map(number_and_item, picks.reasons)
            )
        ]
    )
    state.turns += len(picks.item_ids)
    state.served_at = served.time
    if served.request_id:
        answers = (*state.answers, served)
        of_this_call = sum(one.time == served.time for one in answers[-limits.REQUESTS_AT_ONCE :])
        state.answers = answers[-max(_REMEMBERED_ANSWERS, of_this_call) :]
    if placement.silence_is_skip and picks.item_ids:
        state.open_lists = state.open_lists | {served.placement: served.first_turn}
    trim(state)
