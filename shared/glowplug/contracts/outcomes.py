"""The records of the outcomes topic: the event log that training and evaluation read.

`seq` rises within a partition. A crash can write a record twice, so a reader drops any record
whose `seq` is not above the last one that it took from that partition.
"""

from typing import Literal

import msgspec

from glowplug.contracts.reactions import Reaction

# Where a user's events come from. Replayed users train a model only as "training-replay".
Source = Literal["live", "import", "replay", "training-replay"]


class _Outcome(msgspec.Struct, kw_only=True, tag_field="kind", gc=False):
    v: Literal[1] = 1
    seq: int = 0
    user_id: str
    time: float
    source: Source


class _AboutSlate(_Outcome, kw_only=True):
    """Items of one list. An item's turn is `first_turn` plus its position; turns count from 1."""

    policy: str
    assigned: bool  # The experiment chose the policy, not the request.
    model_version: int
    first_turn: int
    positions: dict[str, int]  # By item id, counting from 0.


class Shown(_AboutSlate, kw_only=True, tag="shown"):
    """A list was served."""

    recommendation_id: str
    arms: list[str]  # The bandit arm behind each position, if the policy has arms.


class Ignored(_AboutSlate, kw_only=True, tag="ignored"):
    """These items got no reaction in time and now count as weak skips."""


class Retracted(_AboutSlate, kw_only=True, tag="retracted"):
    """The user never saw these items: forget their turns and any weak skips from them."""


class Showing(msgspec.Struct, gc=False):
    """The last time that an item was served to a user."""

    policy: str
    assigned: bool
    model_version: int
    position: int
    turn: int


class Reacted(_Outcome, kw_only=True, tag="reacted"):
    """One piece of feedback was accepted."""

    item_id: str
    reaction: Reaction
    value: float | None
    reward: float
    reacted_at: float
    event_id: str | None
    recommendation_id: str | None
    stands: bool  # False where a stronger or later reaction to the item was already known.
    showing: Showing | None  # None where Glowplug never served this item to this user.
    gain: float  # How much this changes the reward credited to that showing.


class Imported(_Outcome, kw_only=True, tag="imported"):
    """The rows of an import that changed something, as columns."""

    item_ids: list[str]
    reactions: list[Reaction]
    rewards: list[float]
    times: list[float]


class ReplayStarted(_Outcome, kw_only=True, tag="replay-started"):
    """A simulated user starts afresh. `best_rewards` is their ideal list, best first."""

    best_rewards: list[float]


class Erased(_Outcome, kw_only=True, tag="erased"):
    """Everything before this about the user must be forgotten."""


Outcome = Shown | Ignored | Retracted | Reacted | Imported | ReplayStarted | Erased
