"""Takes feedback and imported history into a user's facts."""

from glowplug.contracts.events import Feedback, Import, check_time
from glowplug.contracts.outcomes import Imported, Reacted, Showing
from glowplug.contracts.reactions import STRENGTH, VERDICT
from glowplug.step.world import Result, World
from glowplug.users.state import SOURCES, Fact, UserState

_NO_FACT = Fact()
_IMPORT = SOURCES.index("import")


def take_feedback(state: UserState, feedback: Feedback, world: World, now: float) -> Result:
    scale = feedback.scale or world.rules.rating_scale
    reaction, reward = scale.judge(feedback.type, feedback.value)
    check_time(feedback.timestamp, now)
    if feedback.event_id is not None and state.has_seen(feedback.event_id):
        return state, []

    state = state.copy()
    state.feedback_count += 1
    if feedback.event_id is not None:
        state.remember(feedback.event_id)
    known = state.fact(feedback.item_id) or _NO_FACT
    # What has no timestamp is the latest, even after a stamp from a clock that runs fast.
    time = max(now, known.time) if feedback.timestamp is None else feedback.timestamp
    showing = _showing(state, known)
    stands = _outweighs(reaction, time, known)
    gain = 0.0
    if stands:
        source = SOURCES.index(state.source)
        fact = _after(known, reaction, source, feedback.value, reward, time)
        state.put(feedback.item_id, (*fact[:-1], reward))
        state.waiting.pop(feedback.item_id, None)
        state.trim()
        gain = round(reward - known.credit, 6) if showing else 0.0
    outcome = Reacted(
        user_id=feedback.user_id,
        time=now,
        source=state.source,
        item_id=feedback.item_id,
        reaction=reaction,
        value=feedback.value,
        reward=reward,
        reacted_at=time,
        event_id=feedback.event_id,
        recommendation_id=feedback.recommendation_id,
        stands=stands,
        showing=showing,
        gain=gain,
    )
    return state, [outcome]


def take_import(state: UserState, batch: Import, _world: World, now: float) -> Result:
    """Upserts by item, so importing the same rows again changes nothing."""
    changed = state.copy()
    outcome = Imported(
        user_id=batch.user_id,
        time=now,
        source="import",
        item_ids=[],
        reactions=[],
        rewards=[],
        times=[],
    )
    for row in batch.rows:
        reaction, reward = batch.scale.judge(row.type, row.value)
        check_time(row.time, now)
        time = row.time or 0.0
        known = changed.fact(row.item_id) or _NO_FACT
        if _outweighs(reaction, time, known):
            changed.put(row.item_id, _after(known, reaction, _IMPORT, row.value, reward, time))
            if known is _NO_FACT or changed.fact(row.item_id) != known:
                outcome.item_ids.append(row.item_id)
                outcome.reactions.append(reaction)
                outcome.rewards.append(reward)
                outcome.times.append(time)
    if not outcome.item_ids:
        return state, []
    changed.trim()
    return changed, [outcome]


def _outweighs(reaction: int, time: float, known: Fact) -> bool:
    if known.reaction >= VERDICT:
        return reaction >= VERDICT and time >= known.time
    return STRENGTH[reaction] >= STRENGTH[known.reaction]


def _after(
    known: Fact, reaction: int, source: int, value: float | None, reward: float, time: float
) -> tuple[float, ...]:
    """A fact's fields after a reaction. Short of a verdict, its time starts the item's rest."""
    time = time if reaction >= VERDICT else max(time, known.time)
    return (reaction, source, value or 0.0, reward, time, *known[5:])


def _showing(state: UserState, fact: Fact) -> Showing | None:
    if not fact.first_turn:
        return None
    policy, turn = state.policies[fact.policy], fact.first_turn + fact.position
    return Showing(policy, fact.assigned, fact.model_version, fact.position, turn)
