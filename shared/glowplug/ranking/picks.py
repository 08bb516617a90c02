"""A list while it is being made."""

import msgspec

from glowplug.ranking.reasons import Stored


class Picks(msgspec.Struct, array_like=True, gc=False):
    """As columns, best first. State stores it in this form."""

    item_ids: list[str] = []
    scores: list[float] = []
    reasons: list[Stored] = []
    arms: bytearray = msgspec.field(default_factory=bytearray)

    def at(self, places: list[int]) -> Picks:
        return Picks(
            [self.item_ids[place] for place in places],
            [self.scores[place] for place in places],
            [self.reasons[place] for place in places],
            bytearray(self.arms[place] for place in places),
        )

    def merged(self, other: Picks) -> Picks:
        both = Picks(
            self.item_ids + other.item_ids,
            self.scores + other.scores,
            self.reasons + other.reasons,
            self.arms + other.arms,
        )
        return both.at(sorted(range(len(both.scores)), key=lambda place: -both.scores[place]))

    def insert(self, position: int, dropped: int, item_id: str, reason: int, arm: int) -> None:
        """Pushes the items down as far as `dropped`. The new one takes its place's score."""
        moved = slice(position, dropped)
        self.item_ids[position : dropped + 1] = [item_id, *self.item_ids[moved]]
        self.scores[position : dropped + 1] = [self.scores[position], *self.scores[moved]]
        self.reasons[position : dropped + 1] = [reason, *self.reasons[moved]]
        self.arms[position : dropped + 1] = [arm, *self.arms[moved]]
