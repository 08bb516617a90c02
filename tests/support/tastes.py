"""Made-up users whose tastes are known, so that the right answer is known too."""

import numpy as np
import polars as pl

from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Scale
from glowplug.datasets.dataset import FEEDBACK_SCHEMA, Dataset

GENRES = ("jazz", "folk", "punk", "soul")


def genre_of(item_id):
    return item_id.partition("-")[0]


def taste_dataset(users=200, per_genre=40, seed=0):
    """Each user likes about half of one genre, low numbers most, and dislikes a few others."""
    rng = np.random.default_rng(seed)
    items = [
        Item(
            item_id=f"{genre}-{n}", title=f"{genre.title()} {n}", categories=(genre,), year=1980 + n
        )
        for genre in GENRES
        for n in range(per_genre)
    ]
    appeal = np.tile(np.linspace(0.9, 0.15, per_genre), len(GENRES))
    rows = []
    for user in range(users):
        own = np.arange(len(items)) // per_genre == user % len(GENRES)
        for index in np.flatnonzero(rng.random(len(items)) < np.where(own, appeal, 0.04)):
            stars = rng.integers(4, 6) if own[index] else rng.integers(1, 4)
            rows.append((f"user-{user}", items[index].item_id, "rating", stars, 1e9 + len(rows)))
    return Dataset(
        pl.DataFrame(rows, dict([*FEEDBACK_SCHEMA.items()][:5]), orient="row"), items, Scale(1, 5)
    )


def write_files(dataset, folder):
    """The data set as the command's arguments."""
    ratings, items = folder / "ratings.csv", folder / "items.csv"
    columns = ("user_id", "item_id", pl.col("value").alias("rating"))
    dataset.feedback.select(*columns, timestamp=pl.col("time").cast(int)).write_csv(ratings)
    rows = [(i.item_id, i.title, "|".join(i.categories), i.year) for i in dataset.items]
    pl.DataFrame(rows, ["item_id", "title", "categories", "year"], orient="row").write_csv(items)
    return [ratings, "--items", items, "--scale", str(dataset.scale)]
