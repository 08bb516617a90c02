"""The three data sets of real traffic."""

from dataclasses import dataclass
from pathlib import Path

from glowplug import load
from glowplug.datasets.dataset import Dataset
from glowplug.evaluation.moments import TimeSplit, split_by_file, split_by_time


@dataclass(frozen=True)
class Site:
    name: str
    events: str
    k: int = 10
    moments: int = 20_000
    items: str | None = None
    test: str | None = None

    def dataset(self, folder: Path, context: tuple[str, ...] = ()) -> Dataset:
        return load(folder / self.events, self.items and folder / self.items, context=context)

    def split(self, folder: Path) -> TimeSplit:
        if self.test:
            return split_by_file(self.dataset(folder), load(folder / self.test))
        return split_by_time(self.dataset(folder))


GLOBO = Site("Globo", "globo/views.parquet")
RETAIL = Site("Online Retail", "online-retail/purchases.parquet")
DIGINETICA = Site(
    "Diginetica", "diginetica/train.parquet", k=20, moments=0, test="diginetica/test.parquet"
)
SITES = (GLOBO, RETAIL, DIGINETICA)
