"""The counting policies, which every learned model has to beat. They need no training."""

from collections.abc import Iterator

import numpy as np

from glowplug.policies.base import Policy, Question, Scores
from glowplug.signals.counters import trending_window
from glowplug.signals.layout import EMPTY, NEXT
from glowplug.signals.pairs import partners_of
from glowplug.signals.query import AGAIN, FOLLOWS, TRENDING, Query

Offer = tuple[int, int, int]  # A row, its source, and the row that led to it or EMPTY.


class Trending(Policy, name="trending"):
    """The most events in a window that suits the traffic, less the user's own items."""

    prunes = False
    personal = False
    reads_signals = True

    def offers(self, query: Query) -> Iterator[Offer]:
        signals, own = self.model.signals.arrays, set(query.rows.tolist())
        for row in signals.leaders[trending_window(signals, query.now)].tolist():
            if row != EMPTY and row not in own:
                yield row, TRENDING, EMPTY

    def score(self, question: Question) -> Scores:
        query, popularity = question.query, self.model.popularity
        assert query
        chosen: dict[int, tuple[int, int]] = {}
        for row, source, seed in self.offers(query):
            if query.eligible[row]:
                chosen.setdefault(row, (source, seed))
            if len(chosen) == question.k:
                break
        values = popularity / (popularity.item(0) + 1)  # What is left fills the list.
        if len(chosen) < question.k:
            values += self.model.signals.trend(np.arange(len(values)), query.now)
            values /= values.max() + 1
        values[query.rows] -= 1
        values[list(chosen)] = np.arange(len(chosen), 0, -1)
        return Scores(question.candidates.take(values), sources=chosen)


class Again(Trending, name="again"):
    """The user's own items, most often and then latest first; then trending."""

    def offers(self, query: Query) -> Iterator[Offer]:
        rows, events_ago, counts = np.unique(
            query.rows[::-1], return_index=True, return_counts=True
        )
        for row in rows[np.lexsort((events_ago, -counts))].tolist():
            yield row, AGAIN, EMPTY
        yield from super().offers(query)


class Followers(Trending, name="followers"):
    """What most often came right after the user's last item; then trending."""

    def offers(self, query: Query) -> Iterator[Offer]:
        for last in np.concatenate([query.rows, query.context_items])[-1:].tolist():
            for row in partners_of(self.model.signals.arrays, NEXT, last, query.now)[0].tolist():
                yield row, FOLLOWS, last
        yield from super().offers(query)
