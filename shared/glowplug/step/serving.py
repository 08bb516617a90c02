"""Handles recommendation requests and their retries."""

from itertools import count
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from glowplug.catalogue.catalogue import Catalogue
from glowplug.config.placements import placement_named
from glowplug.contracts.answers import Recommendation, Recommended
from glowplug.contracts.errors import RequestConflictError
from glowplug.contracts.events import Request, RequestBody
from glowplug.contracts.outcomes import Shown
from glowplug.policies import is_trained, policy_type
from glowplug.ranking.rank import Picks, rank
from glowplug.ranking.reasons import spell_out
from glowplug.step.lists import recommendation_id
from glowplug.step.silence import close_lists
from glowplug.step.world import Result, World
from glowplug.users.rows import IMPRESSIONS, NO_ARM
from glowplug.users.state import Answer, UserState, attempt_hash, short_hash
from glowplug.users.trimming import trim

_REMEMBERED_ANSWERS = 8

_pack = msgspec.msgpack.Encoder(order="deterministic").encode
_unpack_picks = msgspec.msgpack.Decoder(Picks).decode
_body_of = attrgetter(*RequestBody.__struct_fields__)


def answer(state: UserState, request: Request, world: World, now: float) -> Result:
    """Answers a request. The recommendation is the last output."""
    if request.deadline is not None and now > request.deadline:
        return state, []
    model, rules = world
    if request.request_id is not None and not request.preview:
        for earlier in state.answers:
            if earlier.request_id == request.request_id:
                return _repeat(state, earlier, request, model.catalogue, now)

    wanted = request.policy or rules.assigned_policy(request.user_id)
    policy = wanted if is_trained(wanted, model.trained) else "default"
    picks = rank(model, rules, state, request, policy, now)
    served = Answer(
        request.request_id or "",
        body_hash(request) if request.request_id else None,
        attempt_hash(request.request_id, request.deadline),
        now,
        request.placement,
        policy,
        model.version,
        state.turns + 1,
        _pack(picks) if request.request_id else b"",
    )
    recommendation = _present(served, picks, request, model.catalogue)
    if request.preview:
        return state, [recommendation]

    state = state.copy()
    silence = close_lists(state, request.user_id, now, rules, request.placement)
    assigned = request.policy is None and policy == wanted
    _record(state, served, picks, assigned)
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
    )
    return state, [*silence, shown, recommendation]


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
    recommendation = _present(served, _unpack_picks(served.picks), request, catalogue)
    servable, row_of = catalogue.servable(now), catalogue.row_of
    recommendation.items = [
        item
        for item in recommendation.items
        if item.item_id in row_of and servable[row_of[item.item_id]]
    ]
    return state, [recommendation]


def _present(
    served: Answer, picks: Picks, request: Request, catalogue: Catalogue
) -> Recommendation:
    columns = zip(picks.item_ids, picks.scores, picks.reasons, strict=True)
    return Recommendation(
        user_id=request.user_id,
        request_id=request.request_id,
        recommendation_id=recommendation_id(request.user_id, served.time, served.first_turn),
        items=[
            Recommended(item_id, score, catalogue.title(item_id), spell_out(catalogue, reason))
            for item_id, score, reason in columns
        ],
        policy=served.policy,
        model_version=served.model_version,
        placement=served.placement,
    )


def _record(state: UserState, served: Answer, picks: Picks, assigned: bool) -> None:
    """In a feed, each item is a weak skip at once. Only telling the log waits for the silence."""
    placement = placement_named(served.placement)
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
    )
    state.impressions += b"".join(
        [
            IMPRESSIONS.pack(state.slot_of(item_id), position, arm, *of_the_list)
            for item_id, position, arm in zip(picks.item_ids, count(), picks.arms)
        ]
    )
    state.turns += len(picks.item_ids)
    state.served_at = served.time
    if served.request_id:
        state.answers = (*state.answers[1 - _REMEMBERED_ANSWERS :], served)
    if placement.silence_is_skip and picks.item_ids:
        state.open_lists = state.open_lists | {served.placement: served.first_turn}
    trim(state)
