"""Made-up traffic whose patterns are known."""

import numpy as np
import polars as pl

from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Scale
from glowplug.datasets.dataset import Dataset

START = 1.7e9
ITEMS = 300


def traffic(visits=1500, seed=0):
    """A visit starts on a story of the hour, and then mostly goes on from item n to item n + 7."""
    rng, rows = np.random.default_rng(seed), []
    for visit in range(visits):
        time = START + 60 * visit
        number = (10 * (visit // 60) + rng.geometric(0.4)) % ITEMS
        for step in range(rng.integers(2, 6)):
            rows.append((f"visitor-{visit}", f"item-{number}", "view", time + 20 * step))
            number = (number + 7 if rng.random() < 0.8 else rng.integers(ITEMS)) % ITEMS
    feedback = pl.DataFrame(rows, ["user_id", "item_id", "type", "time"], orient="row")
    item_ids = feedback["item_id"].unique(maintain_order=True)
    items = [Item(item_id=item_id) for item_id in item_ids]
    return Dataset(feedback, items, Scale(), unlisted=frozenset(item_ids))


def write_traffic(dataset, path):
    dataset.feedback.select("user_id", "item_id", "type", "time").write_csv(path)
    return path
