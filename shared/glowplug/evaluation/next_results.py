"""Scores the lists of the `next` and `basket` protocols."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glowplug.contracts.arrays import Floats
from glowplug.contracts.errors import GlowplugError
from glowplug.evaluation.intervals import Interval, as_json, paired_interval
from glowplug.evaluation.moments import Moment
from glowplug.evaluation.tables import TextTable, spell_interval

COUNTING = ("trending", "again", "followers")
METRICS = ("hit_rate", "mrr")
PARTS = {"all": "All moments", "first_visits": "First visits", "new_items": "Items new to the user"}


@dataclass(frozen=True)
class NextResults:
    k: int
    # By part and policy, (moments, 2): each moment's hit rate and reciprocal rank.
    scores: dict[str, dict[str, Floats]]
    curves: dict[str, Floats]  # By policy, (k,): the hit rate of a list cut to each length.

    @property
    def baseline(self) -> str:
        """The best counting policy, or else the first."""
        scores = self.scores["all"]
        counting = [name for name in scores if name in (*COUNTING, "pairs", "live_pairs")]
        return max(counting, key=lambda name: scores[name][:, 0].mean(), default=next(iter(scores)))

    def mean(self, policy: str, metric: str, part: str = "all") -> Interval:
        return paired_interval(self.scores[part][policy][:, METRICS.index(metric)])

    def gain(self, policy: str, metric: str) -> Interval:
        own, other = (
            self.scores["all"][name][:, METRICS.index(metric)] for name in (policy, self.baseline)
        )
        return paired_interval(own, other)

    def count(self, part: str = "all") -> int:
        return len(self.scores[part][self.baseline])

    def to_json(self) -> dict[str, Any]:
        def means(policy: str, part: str) -> dict[str, Any]:
            found = {
                metric: self.mean(policy, metric, part).mean if self.count(part) else None
                for metric in METRICS
            }
            return found if part == "all" else found | {"moments": self.count(part)}

        policies = {
            policy: means(policy, "all")
            | {part: means(policy, part) for part in PARTS if part != "all"}
            | {"gain": {metric: as_json(self.gain(policy, metric)) for metric in METRICS}}
            for policy in self.curves
        }
        return {"moments": self.count(), "baseline": self.baseline, "policies": policies}

    def tables(self) -> list[TextTable]:
        header = ["policy", "hit rate", "MRR"]
        tables = [
            TextTable(
                f"{title}: {self.count(part):,} lists of {self.k}, with 95% intervals",
                header,
                [
                    [
                        policy,
                        *(
                            spell_interval(self.mean(policy, m, part), 3).lstrip("+")
                            for m in METRICS
                        ),
                    ]
                    for policy in self.curves
                ],
            )
            for part, title in PARTS.items()
            if self.count(part)
        ]
        others = [policy for policy in self.curves if policy != self.baseline]
        gains = [
            [policy, *(spell_interval(self.gain(policy, m), 3) for m in METRICS)]
            for policy in others
        ]
        if gains:
            tables.insert(
                1, TextTable(f"Gained over {self.baseline}, paired by moment", header, gains)
            )
        return tables


def score_lists(
    played: Iterable[tuple[Moment, Mapping[str, Sequence[str]]]], k: int
) -> NextResults:
    """A list scores hits / min(k, targets), and 1 / the rank of its first hit."""
    scores: dict[str, dict[str, list[tuple[float, float]]]] = {part: {} for part in PARTS}
    curves: dict[str, Floats] = {}
    lengths = np.arange(1, k + 1)
    for moment, lists in played:
        parts = {
            "all": moment.targets,
            "first_visits": moment.targets if moment.is_first_visit else frozenset(),
            "new_items": moment.new_targets,
        }
        for policy, items in lists.items():
            for part, targets in parts.items():
                own = scores[part].setdefault(policy, [])
                ranks = [rank for rank, item in enumerate(items, start=1) if item in targets]
                if targets:
                    own.append((len(ranks) / min(k, len(targets)), 1 / ranks[0] if ranks else 0.0))
                if part == "all":
                    curve = np.searchsorted(ranks, lengths, "right") / np.minimum(
                        lengths, len(targets)
                    )
                    curves[policy] = curves.get(policy, 0.0) + curve
    if not curves:
        raise GlowplugError("no moment after the history has a view, purchase or like to foretell")
    arrays = {
        part: {policy: np.reshape(own, (-1, 2)) for policy, own in rows.items()}
        for part, rows in scores.items()
    }
    return NextResults(
        k, arrays, {policy: curve / len(arrays["all"][policy]) for policy, curve in curves.items()}
    )
