"""Plays moments through the step, asking for a list before each."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
import polars as pl

from glowplug.contracts.answers import Recommendation
from glowplug.contracts.arrays import Records
from glowplug.contracts.events import Request
from glowplug.datasets.imports import import_events
from glowplug.evaluation.moments import Moment, TimeSplit
from glowplug.signals.layout import INCREMENT
from glowplug.signals.traffic import SIGNAL_DELAY
from glowplug.step import World, step
from glowplug.step.counting import increments_of
from glowplug.users.state import UserState

_MOST_WAITING = 5_000
_NEW_USER = UserState()

Lists = dict[str, list[str]]  # By policy, the items in order.


def request_before(moment: Moment, policy: str, k: int, seed: int) -> Request:
    user_seed = crc32(moment.user_id.encode(), seed)
    return Request(
        user_id=moment.user_id,
        k=k,
        policy=policy,
        placement="cart" if moment.given else "home",
        context_items=list(moment.given),
        context=moment.context,
        seed=user_seed,
    )


class Player:
    """Every policy's list is recorded for the same user, as `home` lets none affect another."""

    def __init__(self, world: World, split: TimeSplit) -> None:
        self.world = world
        self._shares_events = not split.are_strangers
        self._states: dict[str, UserState] = {}
        self._waiting: deque[tuple[float, Records]] = deque()
        world.model.put_items(split.later_items)
        history, now = split.history, split.history.feedback["time"].max()
        returning = history.feedback.filter(
            pl.col("user_id").is_in(split.later["user_id"].implode())
        )
        for batch in import_events(replace(history, feedback=returning)):
            assert isinstance(now, float)
            before = self._states.get(batch.user_id, _NEW_USER)
            self._states[batch.user_id], _ = step(before, [batch], world, now)

    def replace_world(self, world: World) -> None:
        """With one that was trained on every moment so far."""
        self.world = world
        self._waiting.clear()

    def play(
        self, moments: Iterable[Moment], policies: Sequence[str], k: int, seed: int = 0
    ) -> Iterator[tuple[Moment, Lists]]:
        """Yields each moment that has targets, with the lists from just before it."""
        for moment in moments:
            state, lists = self._states.get(moment.user_id, _NEW_USER), {}
            if moment.targets or len(self._waiting) > _MOST_WAITING:
                self._count_until(moment.time - SIGNAL_DELAY)
            for policy in policies if moment.targets else ():
                request = request_before(moment, policy, k, seed)
                asker = _NEW_USER if moment.given else state
                asker, (*_, answer) = step(asker, [request], self.world, moment.time)
                state = state if moment.given else asker
                assert isinstance(answer, Recommendation)
                lists[policy] = [item.item_id for item in answer.items]
            for feedback in moment.feedback:
                before = state
                state, outputs = step(before, [feedback], self.world, moment.time)
                if (
                    self._shares_events
                    and (added := increments_of(before, outputs, self.world.model.catalogue))
                    is not None
                ):
                    self._waiting.append((moment.time, added))
            self._states[moment.user_id] = state
            if moment.targets:
                yield moment, lists

    def _count_until(self, time: float) -> None:
        due = bytearray()
        while self._waiting and self._waiting[0][0] <= time:
            due += self._waiting.popleft()[1].tobytes()
        self.world.model.signals.add(np.frombuffer(due, INCREMENT))
