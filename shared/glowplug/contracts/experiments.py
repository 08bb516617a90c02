"""Experiments, and their results."""

from hashlib import blake2b
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from glowplug.contracts import limits
from glowplug.contracts.fields import Name
from glowplug.contracts.list_rules import ListRules

REVENUE = "revenue"
OF_THE_SETTINGS = "GLOWPLUG_POLICIES"  # The name of the experiment that this setting defines.


class Arm(ListRules, kw_only=True):
    """Rules that apply on top of the placement's, for a share of the users."""

    weight: Annotated[float, Meta(ge=1e-6, le=1e6)] = 1.0


class ExperimentBody(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Compares arms on one placement."""

    placement: Name
    goal: Annotated[Name, Meta(description="An event type, or `revenue`.")]
    arms: Annotated[dict[Name, Arm], Meta(min_length=2, max_length=limits.ARMS)]


class Experiment(ExperimentBody, kw_only=True):
    v: Literal[1] = 1
    name: str
    id: str  # Also deals the users out, unless there is a `salt`.
    salt: str | None = None
    started_at: float | None = None
    stopped_at: float | None = None

    def arm_of(self, user_id: str) -> str:
        """The same user always lands on the same point of the weights, laid in a row."""
        if len(self.arms) == 1:
            return next(iter(self.arms))
        salt = self.id if self.salt is None else self.salt
        digest = blake2b(f"{salt}\0{user_id}".encode(), digest_size=6).digest()
        point = int.from_bytes(digest) / 2**48 * sum(arm.weight for arm in self.arms.values())
        for name in sorted(self.arms):
            point -= self.arms[name].weight
            if point < 0:
                break
        return name


def experiment_id(name: str, started_at: float) -> str:
    return f"{started_at:.3f}/{name}"


def name_and_start(experiment_id: str) -> tuple[str, float | None]:
    started_at, _, name = experiment_id.partition("/")
    return (name, float(started_at)) if name else (OF_THE_SETTINGS, None)


class GoalSums(msgspec.Struct, array_like=True, frozen=True):
    """Of the users in one arm."""

    users: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    def __add__(self, other: GoalSums) -> GoalSums:
        return GoalSums(
            self.users + other.users, self.total + other.total, self.squares + other.squares
        )


class Estimate(msgspec.Struct, kw_only=True):
    """The interval holds at 95% over all looks together. It needs two users."""

    users: int
    goal_per_user: float
    interval: tuple[float, float] | None


class ArmResult(Estimate, kw_only=True):
    weight: float
    rules: ListRules


class Look(msgspec.Struct):
    """The estimates as they stood at one time."""

    time: float
    arms: dict[str, Estimate]


class ExperimentResult(msgspec.Struct, kw_only=True):
    name: str
    placement: str
    goal: str
    started_at: float | None
    stopped_at: float | None
    arms: dict[str, ArmResult]
    winner: str | None
    verdict: str
    warning: Annotated[str | None, Meta(description="If the split does not match the weights.")]
    history: list[Look]
