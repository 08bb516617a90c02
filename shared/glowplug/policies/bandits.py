"""Rules for choosing an arm, and the filling of a slate by one pull for each slot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from glowplug.arrays import Floats, Ints
from glowplug.policies.base import NO_ARM, Question, Scores

EPSILON = 0.1


@dataclass(slots=True)
class Tally:
    """One user's record with each arm."""

    pulls: Floats  # (arms,)
    rewards: Floats  # (arms,) summed

    @classmethod
    def of(cls, arms: Ints, rewards: Floats, count: int) -> Self:
        """Arms from `count` up, such as `NO_ARM`, are left out."""
        pulls, totals = np.bincount(arms, minlength=count), np.bincount(arms, rewards, count)
        return cls(pulls[:count].astype(float), totals[:count].astype(float))

    def means(self) -> Floats:
        """An arm that was never pulled is taken to be perfect, so that each gets tried."""
        return np.where(self.pulls > 0, self.rewards / np.maximum(self.pulls, 1), 1.0)


Rule = Callable[[Tally, np.random.Generator], int]


def epsilon_greedy(tally: Tally, rng: np.random.Generator) -> int:
    if rng.random() < EPSILON:
        return int(rng.integers(len(tally.pulls)))
    return int(tally.means().argmax())


def upper_bounds(tally: Tally) -> Floats:
    """mean + √(2 ln total pulls / pulls), from Auer, Cesa-Bianchi and Fischer (2002)."""
    bonus = np.sqrt(2 * np.log(max(tally.pulls.sum(), 1)) / np.maximum(tally.pulls, 1))
    return np.where(tally.pulls > 0, tally.means() + bonus, np.inf)


def ucb1(tally: Tally, _rng: np.random.Generator) -> int:
    return int(upper_bounds(tally).argmax())


def thompson(tally: Tally, rng: np.random.Generator) -> int:
    """A reward of r counts as r of a success and 1 − r of a failure."""
    return int(rng.beta(1 + tally.rewards, 1 + tally.pulls - tally.rewards).argmax())


def fill_slate(
    question: Question, rule: Rule, tally: Tally, scores_of: Callable[[int], Floats]
) -> Scores:
    """For each slot, the chosen arm offers its best item that is not yet in the slate.

    The offers score from 2 down towards 1. The rest follow in the first arm's order, within
    [0, 0.5], in case re-ranking wants more.
    """
    rng, size = question.rng(), len(question.candidates)
    offers: dict[int, Floats] = {}
    places: list[int] = []
    arms = np.full(size, NO_ARM, np.uint8)
    for _ in range(question.k):
        arm = rule(tally, rng)
        if arm not in offers:
            offers[arm] = scores_of(arm)
        open_offers = np.where(question.eligible & (arms == NO_ARM), offers[arm], -np.inf)
        places.append(int(open_offers.argmax()))
        arms[places[-1]] = arm
        if len(places) < question.k:
            # Until the user reacts, the pull is counted at the arm's mean.
            tally.rewards[arm] += tally.means()[arm]
            tally.pulls[arm] += 1
    first = next(iter(offers.values()))
    values = (first - first.min()) / (2 * float(np.ptp(first)) or 1.0)
    values[places] = 2 - np.arange(question.k) / question.k
    return Scores(values, arms)
