"""A user's first hundred turns, which give NDCG and the learning curve.

A turn counts as soon as it is shown, with no reward until a reaction brings one. The worker's
turn numbers have holes where a list was retracted; a turn's `place` counts from 0 without them.
"""

from collections.abc import Iterator

import msgspec

from glowplug.evaluation.metrics import dcg, discounts
from glowplug_evaluator.totals import Totals

CUTOFFS = (5, 10, 15, 40, 100)
LENGTH = CUTOFFS[-1]
MIXED = "mixed"

_WEIGHTS: list[float] = discounts(LENGTH).tolist()


def ideals(best_rewards: list[float]) -> list[float]:
    """The best possible DCG at each cutoff."""
    best_first = sorted(best_rewards, reverse=True)
    return [dcg(best_first, turns) for turns in CUTOFFS]


_TOP_IDEALS = ideals([1.0] * LENGTH)


class Stretch(msgspec.Struct, array_like=True, gc=False):
    """Consecutive turns that one policy served within one slice of time."""

    first_turn: int
    length: int
    policy: str
    slice_end: float


class Opening(msgspec.Struct, array_like=True, gc=False):
    length: int = 0
    stretches: list[Stretch] = []
    rewards: dict[int, float] = {}  # By place. Most turns have none.
    true_ideals: list[float] = []  # Known only for a replayed user.

    def extend(self, stretch: Stretch, source: str, totals: Totals) -> None:
        start = self.length
        self._count_turns(stretch, start, source, totals, 1)
        self._append(stretch)
        if any(start < turns <= self.length for turns in CUTOFFS):
            self._count_scores(start, source, totals, 1)

    def credit(self, turn: int, reward: float, source: str, totals: Totals) -> None:
        """Makes `reward` the reward of this turn, in place of any that it had."""
        if (found := self._find(turn)) is None:
            return
        place, stretch = found
        change = reward - self.rewards.pop(place, 0.0)
        if reward:
            self.rewards[place] = reward
        if change and place < LENGTH:
            totals[stretch.slice_end]["turn_reward", source, stretch.policy, place + 1] += change
            for turns, policy, slice_end in self._reached(place):
                for name, ideal in self._ideals(turns):
                    gained = change * _WEIGHTS[place] / ideal if ideal else 0.0
                    totals[slice_end]["ndcg_summed", source, policy, turns, name] += gained

    def remove(self, turns: set[int]) -> None:
        """Closes the gaps that these turns leave. The caller counts the opening afresh."""
        old_stretches, old_rewards = self.stretches, self.rewards
        self.length, self.stretches, self.rewards = 0, [], {}
        singles = (
            Stretch(stretch.first_turn + step, 1, stretch.policy, stretch.slice_end)
            for stretch in old_stretches
            for step in range(stretch.length)
        )
        for place, single in enumerate(singles):
            if single.first_turn not in turns:
                if place in old_rewards:
                    self.rewards[self.length] = old_rewards[place]
                self._append(single)

    def count(self, source: str, totals: Totals, sign: int) -> None:
        """Adds all that this opening contributes to the totals, or with -1 takes it away."""
        if all(stretch.slice_end <= totals.expired_up_to for stretch in self.stretches):
            return  # As for most users, which keeps taking over a partition quick.
        start = 0
        for stretch in self.stretches:
            self._count_turns(stretch, start, source, totals, sign)
            start += stretch.length
        self._count_scores(0, source, totals, sign)

    def _append(self, stretch: Stretch) -> None:
        self.length += stretch.length
        if self.stretches and _continues(self.stretches[-1], stretch):
            self.stretches[-1].length += stretch.length
        else:
            self.stretches.append(stretch)

    def _count_turns(
        self, stretch: Stretch, start: int, source: str, totals: Totals, sign: int
    ) -> None:
        sums, policy = totals[stretch.slice_end], stretch.policy
        for place in range(start, min(start + stretch.length, LENGTH)):
            sums["turn_users", source, policy, place + 1] += sign
            if place in self.rewards:
                sums["turn_reward", source, policy, place + 1] += sign * self.rewards[place]

    def _count_scores(self, beyond: int, source: str, totals: Totals, sign: int) -> None:
        for turns, policy, slice_end in self._reached(beyond):
            gained = sum(r * _WEIGHTS[place] for place, r in self.rewards.items() if place < turns)
            for name, ideal in self._ideals(turns):
                labels = (source, policy, turns, name)
                totals[slice_end]["ndcg_users", *labels] += sign
                totals[slice_end]["ndcg_summed", *labels] += sign * gained / ideal if ideal else 0.0

    def _reached(self, beyond: int) -> Iterator[tuple[int, str, float]]:
        """Each cutoff past `beyond` that was reached: whose score it is, and in which slice."""
        end, policy = 0, self.stretches[0].policy if self.stretches else MIXED
        for stretch in self.stretches:
            start, end = max(end, beyond), end + stretch.length
            policy = policy if policy == stretch.policy else MIXED
            for turns in CUTOFFS:
                if start < turns <= end:
                    yield turns, policy, stretch.slice_end

    def _ideals(self, turns: int) -> Iterator[tuple[str, float]]:
        index = CUTOFFS.index(turns)
        yield "top", _TOP_IDEALS[index]
        if self.true_ideals:
            yield "true", self.true_ideals[index]

    def _find(self, turn: int) -> tuple[int, Stretch] | None:
        start = self.length
        for stretch in reversed(self.stretches):
            start -= stretch.length
            if 0 <= turn - stretch.first_turn < stretch.length:
                return start + turn - stretch.first_turn, stretch
        return None


def _continues(last: Stretch, stretch: Stretch) -> bool:
    return (
        last.first_turn + last.length == stretch.first_turn
        and last.policy == stretch.policy
        and last.slice_end == stretch.slice_end
    )
