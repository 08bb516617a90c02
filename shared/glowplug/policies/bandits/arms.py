"""Rules for choosing an arm, and the filling of a list by one pull for each slot."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.base import NO_ARM, Question, Scores

EPSILON = 0.1


@dataclass(slots=True)
class Arm:
    """One user's record with an arm. There are so few arms that numpy would be slower."""

    pulls: int
    reward: float  # Summed.

    def mean(self) -> float:
        """An arm that was never pulled is taken to be perfect, so that each gets tried."""
        return self.reward / self.pulls if self.pulls else 1.0


Tally = list[Arm]
Rule = Callable[[Tally, np.random.Generator], int]


def tally_of(arms: Ints, rewards: Floats, count: int) -> Tally:
    """Arms from `count` up, such as `NO_ARM`, are left out."""
    pulls, totals = np.bincount(arms, minlength=count), np.bincount(arms, rewards, count)
    return list(map(Arm, pulls[:count].tolist(), totals[:count].tolist(), strict=True))


def epsilon_greedy(tally: Tally, rng: np.random.Generator) -> int:
    if rng.random() < EPSILON:
        return int(rng.integers(len(tally)))
    return _best([arm.mean() for arm in tally])


def upper_bounds(tally: Tally) -> list[float]:
    """mean + √(2 ln total pulls / pulls), from Auer, Cesa-Bianchi and Fischer (2002)."""
    total = sum(arm.pulls for arm in tally)
    return [
        arm.mean() + math.sqrt(2 * math.log(total) / arm.pulls) if arm.pulls else math.inf
        for arm in tally
    ]


def ucb1(tally: Tally, _rng: np.random.Generator) -> int:
    return _best(upper_bounds(tally))


def thompson(tally: Tally, rng: np.random.Generator) -> int:
    """A reward of r counts as r of a success and 1 − r of a failure."""
    return _best([rng.beta(1 + arm.reward, 1 + arm.pulls - arm.reward) for arm in tally])


def _best(values: list[float]) -> int:
    return values.index(max(values))


def fill_list(
    question: Question, rule: Rule, tally: Tally, scores_of: Callable[[int], Floats]
) -> Scores:
    """For each slot, the chosen arm offers its best item that is not yet in the list.

    The offers score from 2 down towards 1. The rest follow in the first arm's order, within
    [0, 0.5], in case re-ranking wants more.
    """
    rng, size = question.rng(), len(question.candidates)
    scores: dict[int, Floats] = {}
    offers: dict[int, Floats] = {}  # The scores, less what may not be shown or is taken.
    places: list[int] = []
    arms = np.full(size, NO_ARM, np.uint8)
    for _ in range(question.k):
        arm = rule(tally, rng)
        if arm not in scores:
            scores[arm] = scores_of(arm)
            offers[arm] = np.where(question.eligible & (arms == NO_ARM), scores[arm], -np.inf)
        place = int(offers[arm].argmax())
        places.append(place)
        arms[place] = arm
        for offered in offers.values():
            offered[place] = -np.inf
        # Until the user reacts, the pull is counted at the arm's mean.
        tally[arm].reward += tally[arm].mean()
        tally[arm].pulls += 1
    first = next(iter(scores.values()))
    values = (first - first.min()) / (2 * float(np.ptp(first)) or 1.0)
    values[places] = 2 - np.arange(question.k) / question.k
    return Scores(values, arms)
