"""Starts and stops experiments, and counts each enrolled user's goal."""

from msgspec.structs import asdict, replace

from glowplug.config.event_types import EVENT_TYPES, EventType
from glowplug.config.placements import placement_named
from glowplug.contracts import limits, wire
from glowplug.contracts.errors import ExperimentConflictError
from glowplug.contracts.experiments import (
    OF_THE_SETTINGS,
    REVENUE,
    Experiment,
    ExperimentBody,
    experiment_id,
)
from glowplug.contracts.outcomes import Reacted, Scored, Undone
from glowplug.policies import policy_type
from glowplug.step.world import Output, World
from glowplug.users.state import Enrolment, UserState

Changes = dict[str, Experiment | None]  # By name. None drops one.

_MOST_BYTES = 500_000


def start(name: str, body: ExperimentBody, world: World, now: float) -> Changes:
    """Nothing, if it is running already. At the limit, the oldest stopped one makes room."""
    known = world.experiments
    if not 0 < len(name) <= limits.ID_LENGTH or name == OF_THE_SETTINGS:
        raise ValueError(f"`name` must have 1 to {limits.ID_LENGTH} characters, and be your own")
    placement_named(body.placement, world.placements)
    if body.goal not in (goals := [REVENUE, *EVENT_TYPES, *world.rules.event_types]):
        raise ValueError(f"`goal` must be one of {', '.join(goals)}, not {body.goal!r}")
    for arm in body.arms.values():
        policy_type(arm.policy or "default")
    if len(wire.encode(body)) > _MOST_BYTES:
        raise ValueError(f"`arms` is larger than {_MOST_BYTES:,} bytes")
    if earlier := known.by_name.get(name):
        if earlier.stopped_at or replace(earlier, **asdict(body)) != earlier:
            raise ExperimentConflictError(f"there is an experiment {name!r}; use another name")
        return {}
    if rival := known.running.get(body.placement):
        raise ExperimentConflictError(f"{rival.name!r} is running on that placement; stop it first")
    changes: Changes = {
        name: Experiment(name=name, id=experiment_id(name, now), started_at=now, **asdict(body))
    }
    if len(known.by_name) >= limits.EXPERIMENTS:
        if not (stopped := [one for one in known.by_name.values() if one.stopped_at]):
            raise ExperimentConflictError(f"{limits.EXPERIMENTS} experiments are running")
        changes[stopped[0].name] = None
    return changes


def stop(name: str, world: World, now: float) -> Changes:
    if name == OF_THE_SETTINGS:
        raise ExperimentConflictError(f"change the setting {name} to stop this one")
    experiment = world.experiments.by_name[name]
    return {} if experiment.stopped_at else {name: replace(experiment, stopped_at=now)}


def every_experiment(world: World) -> dict[str, Experiment]:
    """Newest first, with that of the settings if it has several arms."""
    settings = world.rules.policy_experiment
    found = [*reversed(world.experiments.by_name.values()), *[settings] * (len(settings.arms) > 1)]
    return {one.name: one for one in found}


def enrol(
    state: UserState, user_id: str, experiment: Experiment, world: World, now: float
) -> list[Output]:
    if experiment.id in state.enrolments or state.source != "live":
        return []
    state.enrolments = {
        key: kept for key, kept in state.enrolments.items() if key in world.experiments.by_id
    }
    return [_score(state, user_id, experiment, Enrolment(now), now)]


def count_goal(
    state: UserState, event: Reacted | Undone, kind: EventType, world: World
) -> list[Output]:
    """Whatever a user does after their first list counts, wherever they do it."""
    outputs: list[Output] = []
    for experiment, enrolment in _running(state, world):
        if experiment.goal == REVENUE:
            amount = (event.value or 0.0) * kind.is_revenue
        else:
            amount = event.type == experiment.goal
        # An app may stamp its events in whole seconds.
        if amount and (event.reacted_at or 0) >= int(enrolment.since):
            goal = enrolment.goal + (-amount if isinstance(event, Undone) else amount)
            outputs.append(
                _score(
                    state,
                    event.user_id,
                    experiment,
                    replace(enrolment, goal=max(goal, 0.0)),
                    event.time,
                )
            )
    return outputs


def withdraw(history: UserState, visitor: str, world: World, now: float) -> list[Output]:
    """A visitor takes along their part in running experiments. Stopped ones keep their results."""
    running = _running(history, world)
    history.enrolments = {experiment.id: enrolment for experiment, enrolment in running}
    return [
        Scored(
            user_id=visitor,
            time=now,
            source="live",
            experiment_id=one.id,
            arm=one.arm_of(visitor),
            goal=None,
        )
        for one, _ in running
    ]


def take_over(
    state: UserState, account: str, history: UserState, world: World, now: float
) -> list[Output]:
    """The two count as one user, in the account's arm."""
    outputs: list[Output] = []
    for key, theirs in history.enrolments.items():
        if experiment := world.experiments.by_id.get(key):
            own = state.enrolments.get(key, Enrolment(now))
            joined = Enrolment(min(own.since, theirs.since), own.goal + theirs.goal)
            outputs.append(_score(state, account, experiment, joined, now))
    return outputs


def _running(state: UserState, world: World) -> list[tuple[Experiment, Enrolment]]:
    running = world.experiments.running.values()
    return [(one, state.enrolments[one.id]) for one in running if one.id in state.enrolments]


def _score(
    state: UserState, user_id: str, experiment: Experiment, enrolment: Enrolment, now: float
) -> Scored:
    state.enrolments = state.enrolments | {experiment.id: enrolment}
    return Scored(
        user_id=user_id,
        time=now,
        source="live",
        experiment_id=experiment.id,
        arm=experiment.arm_of(user_id),
        goal=enrolment.goal,
    )
