"""What a training gives: arrays about the items, and nothing about any one user."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from glowplug.catalogue.features import Features
from glowplug.catalogue.text import unit
from glowplug.contracts.arrays import Floats, Ints

DIMENSIONS = 32
# A catalogue up to this size is scanned whole, and needs no neighbours.
HEAD = 4096
# The entry of `cold` that gives a new item its direction.
AUDIENCES = "audiences"
# Entries of `constants`, if the items have text.
TEXT_RARITY, TEXT_NEIGHBOURS = "text.rarity", "text.neighbours"
PER_ITEM = ("likes", "shown", "popularity", "directions", "neighbours")

_CONTENT_SHARE = 0.35


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """One row per item, most popular first. Each algorithm keeps its arrays here by name."""

    item_ids: list[str]
    categories: list[str]
    policies: list[str]  # Those whose `needs` were fitted.
    likes: Floats  # (items,) positive reactions
    shown: Floats  # (items,) all facts, skips included
    popularity: Floats  # (items,) reactions other than skips
    directions: Floats  # (items, DIMENSIONS) unit vectors
    neighbours: Ints  # (items, n) the nearest rows; n is 0 in a small catalogue
    tables: dict[str, Floats] = field(default_factory=dict)  # each (items, d)
    # For each table, (categories + 1, d): the row of an item that nobody has reacted to.
    cold: dict[str, Floats] = field(default_factory=dict)
    constants: dict[str, Floats] = field(default_factory=dict)

    @property
    def has_facts(self) -> bool:
        return bool(self.shown.any())

    @classmethod
    def empty(cls) -> Self:
        none = np.zeros(0, np.float32)
        directions = np.zeros((0, DIMENSIONS), np.float32)
        cold: dict[str, Floats] = {AUDIENCES: np.zeros((1, DIMENSIONS), np.float32)}
        return cls([], [], [], none, none, none, directions, np.zeros((0, 0), np.int32), cold=cold)


def directions_of(audiences: Floats, features: Features) -> Floats:
    """Mostly who likes an item, and partly what it is, which is all there is for a new one."""
    return unit(unit(audiences) + _CONTENT_SHARE * features.sketch(DIMENSIONS))
