"""Data with a known answer: three camps of users, each of which likes one category."""

import numpy as np
import polars as pl

from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Scale
from glowplug.datasets.facts import FACT_SCHEMA

CAMPS = ("jazz", "folk", "punk")
ITEMS = [
    Item(item_id=f"{camp}-{n}", categories=(camp,), year=1990 + n)
    for camp in CAMPS
    for n in range(20)
]


def facts_of(rows, imported=True, time=0.0):
    """From rows of user, item, reaction and reward."""
    whole = [
        (user, item, int(kind), float(reward), time, imported) for user, item, kind, reward in rows
    ]
    return pl.DataFrame(whole, schema=FACT_SCHEMA, orient="row")


def camp_facts(users=240):
    """Users rate their own camp's items often and well, and its low numbers most of all."""
    rng, rows = np.random.default_rng(0), []
    for user in range(users):
        for item in ITEMS:
            own, number = item.categories[0] == CAMPS[user % 3], item.year - 1990
            if rng.random() < (0.85 - 0.03 * number if own else 0.15):
                rating = (5 if rng.random() > number / 20 else 4) if own else rng.integers(1, 3)
                rows.append((f"user-{user}", item.item_id, *Scale().judge(rating)))
    return facts_of(rows)
