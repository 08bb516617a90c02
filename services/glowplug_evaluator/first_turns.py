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


class TurnRange(msgspec.Struct, array_like=True, gc=False):
    """Consecutive turns that one policy served within one slice of time."""

    first_turn: int
    length: int
    policy: str
    slice_end: float


class FirstTurns(msgspec.Struct, array_like=True, gc=False):
    length: int = 0
    ranges: list[TurnRange] = []
    rewards: dict[int, float] = {}  # By place. Most turns have none.
    true_ideals: list[float] = []  # Known only for a replayed user.

    def extend(self, turn_range: TurnRange, source: str, totals: Totals) -> None:
        start = self.length
        self._count_turns(turn_range, start, source, totals, 1)
        self._append(turn_range)
        if any(start < turns <= self.length for turns in CUTOFFS):
            self._count_scores(start, source, totals, 1)

    def credit(self, turn: int, change: float, source: str, totals: Totals) -> None:
        """Adds to the reward of this turn."""
        if (found := self._find(turn)) is None:
            return
        place, turn_range = found
        if reward := round(self.rewards.pop(place, 0.0) + change, 6):
            self.rewards[place] = reward
        if place < LENGTH:
            totals[turn_range.slice_end]["turn_reward", source, turn_range.policy, place + 1] += (
                change
            )
            for turns, policy, slice_end in self._reached(place):
                for name, ideal in self._ideals(turns):
                    gained = change * _WEIGHTS[place] / ideal if ideal else 0.0
                    totals[slice_end]["ndcg_summed", source, policy, turns, name] += gained

    def remove(self, turns: set[int]) -> None:
        """Closes the gaps that these turns leave. The caller counts the turns afresh."""
        old_ranges, old_rewards = self.ranges, self.rewards
        self.length, self.ranges, self.rewards = 0, [], {}
        singles = (
            TurnRange(turn_range.first_turn + step, 1, turn_range.policy, turn_range.slice_end)
            for turn_range in old_ranges
            for step in range(turn_range.length)
        )
        for place, single in enumerate(singles):
            if single.first_turn not in turns:
                if place in old_rewards:
                    self.rewards[self.length] = old_rewards[place]
                self._append(single)

    def count(self, source: str, totals: Totals, sign: int) -> None:
        """Adds all that these turns contribute to the totals, or with -1 takes it away."""
        if all(turn_range.slice_end <= totals.expired_up_to for turn_range in self.ranges):
            return  # As for most users, which keeps taking over a partition quick.
        start = 0
        for turn_range in self.ranges:
            self._count_turns(turn_range, start, source, totals, sign)
            start += turn_range.length
        self._count_scores(0, source, totals, sign)

    def _append(self, turn_range: TurnRange) -> None:
        self.length += turn_range.length
        if self.ranges and _continues(self.ranges[-1], turn_range):
            self.ranges[-1].length += turn_range.length
        else:
            self.ranges.append(turn_range)

    def _count_turns(
        self, turn_range: TurnRange, start: int, source: str, totals: Totals, sign: int
    ) -> None:
        sums, policy = totals[turn_range.slice_end], turn_range.policy
        for place in range(start, min(start + turn_range.length, LENGTH)):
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
        end, policy = 0, self.ranges[0].policy if self.ranges else MIXED
        for turn_range in self.ranges:
            start, end = max(end, beyond), end + turn_range.length
            policy = policy if policy == turn_range.policy else MIXED
            for turns in CUTOFFS:
                if start < turns <= end:
                    yield turns, policy, turn_range.slice_end

    def _ideals(self, turns: int) -> Iterator[tuple[str, float]]:
        index = CUTOFFS.index(turns)
        yield "top", _TOP_IDEALS[index]
        if self.true_ideals:
            yield "true", self.true_ideals[index]

    def _find(self, turn: int) -> tuple[int, TurnRange] | None:
        start = self.length
        for turn_range in reversed(self.ranges):
            start -= turn_range.length
            if 0 <= turn - turn_range.first_turn < turn_range.length:
                return start + turn - turn_range.first_turn, turn_range
        return None


def _continues(last: TurnRange, turn_range: TurnRange) -> bool:
    return (
        last.first_turn + last.length == turn_range.first_turn
        and last.policy == turn_range.policy
        and last.slice_end == turn_range.slice_end
    )
