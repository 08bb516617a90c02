"""What a policy is asked and what it answers."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.policies.model import Model
from glowplug.policies.parts import Fit
from glowplug.signals.query import Query
from glowplug.users.rows import NO_ARM

__all__ = ["NO_ARM", "POLICIES", "Candidates", "History", "Policy", "Question", "Scores"]

POLICIES: dict[str, type[Policy]] = {}


class History(msgspec.Struct, gc=False):
    """One user's facts about the items that the model knows, one per item, oldest first."""

    rows: Ints  # (n,) the model's row for each item
    reactions: Ints  # (n,) `Reaction` values
    rewards: Floats  # (n,) in [0, 1]
    arms: Ints  # (n,) the arm of this policy that offered the item, or NO_ARM
    favourites: tuple[str, ...] = ()  # categories that the user named


class Candidates(msgspec.Struct, gc=False):
    """The rows to score: the model's first `head` rows, then `extra`.

    The head is a slice, so scoring it copies nothing.
    """

    head: int
    extra: Ints

    def __len__(self) -> int:
        return self.head + len(self.extra)

    def rows(self) -> Ints:
        return np.concatenate((np.arange(self.head), self.extra))

    def take(self, per_item: NDArray[Any]) -> NDArray[Any]:
        """(items, ...) -> (candidates, ...), as a new array."""
        return np.concatenate((per_item[: self.head], per_item[self.extra]))

    def dot(self, vectors: Floats, query: Floats) -> Floats:
        """(items, d), (d,) -> (candidates,), as a new array."""
        scores: Floats = vectors[: self.head].dot(query)
        if len(self.extra):
            return np.concatenate((scores, vectors[self.extra].dot(query)))
        return scores


class Question(msgspec.Struct, gc=False):
    """Which `k` of the candidates should this user see next?"""

    history: History
    candidates: Candidates
    eligible: Bools  # (candidates,) ranking drops the rest, whatever they score
    k: int
    seed: int
    query: Query | None = None  # for a policy that `reads_signals`

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


class Scores(msgspec.Struct, gc=False):
    """Finite scores, highest first. The caller may overwrite the arrays."""

    values: Floats  # (candidates,)
    arms: Ints | None = None  # (candidates,) which of the policy's `arm_names` offered each
    exploring: Bools | None = None  # (candidates,) scored high to learn, not to please
    sources: dict[int, tuple[int, int]] | None = None  # by row, its source and seed row or -1


class Policy(ABC):
    """Scores items for one user. Filters and rules are applied outside, by `glowplug.ranking`."""

    # Whether a large catalogue may be cut to its popular head and the neighbours of liked items.
    prunes: ClassVar[bool] = True
    # Whether the scores depend on the history, so that a liked item can be given as the reason.
    personal: ClassVar[bool] = True
    # Whether it needs `Question.query`, to read `model.signals` with.
    reads_signals: ClassVar[bool] = False
    # What must be trained for this policy. It still has to answer from a model without them.
    needs: ClassVar[tuple[Fit, ...]] = ()

    def __init_subclass__(cls, name: str | None = None) -> None:
        """`class Newest(Policy, name="newest")` is all that registers a policy."""
        if name and POLICIES.setdefault(name, cls) is not cls:
            raise TypeError(f"there are two policies called {name!r}")

    def __init__(self, model: Model) -> None:
        """Runs again after each new item, so it should copy no table: see `Model.derived`."""
        self.model = model

    @property
    def arm_names(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def score(self, question: Question) -> Scores: ...
