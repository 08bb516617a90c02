"""Starts and stops experiments, and counts each enrolled user's goal."""

import numpy as np
from msgspec.structs import asdict, replace

from glowplug.config.event_types import EVENT_TYPES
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
from glowplug.contracts.outcomes import Scored
from glowplug.policies import policy_type
from glowplug.step.world import Output, World
from glowplug.users.rows import EVENTS, Status
from glowplug.users.state import SOURCES, Enrolment, UserState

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


def count_goals(
    state: UserState, user_id: str, earlier: bytes, world: World, now: float
) -> list[Output]:
    """Follows a change from the `earlier` events. No list need have led to them."""
    outputs: list[Output] = []
    for experiment, enrolment in _running(state, world):
        before, after = (
            _goal_in(events, state, experiment, enrolment.since, world)
            for events in (earlier, state.events)
        )
        if after != before:
            goal = round(enrolment.goal + after - before, 9)
            outputs.append(_score(state, user_id, experiment, replace(enrolment, goal=goal), now))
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
    state: UserState, account: str, parts: tuple[UserState, UserState], world: World, now: float
) -> list[Output]:
    """The two `parts` count as one user, in the account's arm, from the first list of either."""
    outputs: list[Output] = []
    for experiment in world.experiments.by_id.values():
        enrolled = [
            (part, part.enrolments[experiment.id])
            for part in parts
            if experiment.id in part.enrolments
        ]
        if enrolled and (not experiment.stopped_at or experiment.id in parts[1].enrolments):
            since = min(enrolment.since for _, enrolment in enrolled)
            trimmed = sum(
                one.goal - _goal_in(part.events, part, experiment, one.since, world)
                for part, one in enrolled
            )
            goal = round(trimmed + _goal_in(state.events, state, experiment, since, world), 9)
            outputs.append(_score(state, account, experiment, Enrolment(since, goal), now))
    return outputs


def _goal_in(
    packed: bytes, state: UserState, experiment: Experiment, since: float, world: World
) -> float:
    """Of the live events that a state still holds. An app may stamp them in whole seconds."""
    is_revenue, custom = experiment.goal == REVENUE, world.rules.event_types
    events = EVENTS.array(packed)
    recent = events[np.searchsorted(events["time"], int(since)) :][
        ["type", "value", "source", "status"]
    ]
    total = 0.0
    for index, value, source, status in recent.tolist():
        name = state.names[index]
        if status == Status.COUNTS and SOURCES[source] == "live":
            kind = EVENT_TYPES.get(custom.get(name, name))
            total += (
                value * bool(kind and kind.is_revenue) if is_revenue else name == experiment.goal
            )
    return total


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
