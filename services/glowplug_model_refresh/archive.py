"""The event log as Parquet files, so that history outlives Kafka's retention.

Reading the same outcomes twice changes nothing, and neither does the order of the files. A crash
or a second writer can therefore repeat work, but never corrupt the archive.
"""

import io
from enum import IntEnum
from hashlib import sha256
from uuid import uuid4

import polars as pl

from glowplug.contracts.errors import FormatError, require_version
from glowplug.contracts.outcomes import Erased, Ignored, Imported, Outcome, Reacted, Retracted
from glowplug.contracts.reactions import Reaction
from glowplug.datasets.facts import FACT_SCHEMA, standing
from glowplug.storage.store import Store

ARCHIVE_VERSION = 1

_FOLDER = "archive"
_VERSION_KEY = "glowplug.archive.version"
_ROW_SCHEMA = pl.Schema([*FACT_SCHEMA.items(), ("seq", pl.Int64()), ("kind", pl.UInt8())])


class _Kind(IntEnum):
    FACT = 0
    RETRACTION = 1  # Outweighs the weak skips before it, and is then left out.
    ERASURE = 2  # Holds only a hash of the user's id, and is kept for good.


class Rows:
    """Archive rows that have not been written yet."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, str, int, float, float, bool, int, int]] = []
        self.has_erasure = False

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, outcome: Outcome) -> None:
        user_id, seq, time = outcome.user_id, outcome.seq, outcome.time
        if isinstance(outcome, Erased):
            self._rows.append((_hashed(user_id), "", 0, 0.0, time, False, seq, _Kind.ERASURE))
            self.has_erasure = True
        elif outcome.source == "replay":
            return
        elif isinstance(outcome, Reacted):
            fact = (outcome.item_id, outcome.reaction, outcome.reward, outcome.reacted_at)
            self._rows.append((user_id, *fact, False, seq, _Kind.FACT))
        elif isinstance(outcome, Imported):
            columns = (outcome.item_ids, outcome.reactions, outcome.rewards, outcome.times)
            facts = zip(*columns, strict=True)
            self._rows += [(user_id, *fact, True, seq, _Kind.FACT) for fact in facts]
        elif isinstance(outcome, Ignored | Retracted):
            kind = _Kind.FACT if isinstance(outcome, Ignored) else _Kind.RETRACTION
            rest = (Reaction.IGNORED, 0.0, time, False, seq, kind)
            self._rows += [(user_id, item_id, *rest) for item_id in outcome.positions]

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._rows, _ROW_SCHEMA, orient="row")


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store

    def segments(self) -> list[str]:
        return [name for name in self._store.names(_FOLDER) if name.endswith(".parquet")]

    def append(self, rows: pl.DataFrame) -> None:
        file = io.BytesIO()
        rows.cast(_ROW_SCHEMA).write_parquet(file, metadata={_VERSION_KEY: str(ARCHIVE_VERSION)})
        self._store.write(f"{_FOLDER}/{uuid4().hex}.parquet", file.getvalue())

    def facts(self) -> pl.DataFrame:
        """One row of `FACT_SCHEMA` for each user and item."""
        rows = self._settled([self._read(name) for name in self.segments()]).filter(
            pl.col("kind") == _Kind.FACT
        )
        return rows.select(FACT_SCHEMA.names()).cast(FACT_SCHEMA)

    def merge(self) -> None:
        """Replaces the files by one, without the rows that were outweighed or erased."""
        names, frames, damage = self._store.names(_FOLDER), [], []
        for name in [name for name in names if name.endswith(".parquet")]:
            try:
                frames.append(self._read(name))
            except FormatError as error:  # It must not keep erased rows alive in the others.
                names.remove(name)
                damage.append(error)
        self.append(self._settled(frames))
        for name in names:
            self._store.delete(name)
        if damage:
            raise damage[0]

    def _settled(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        rows = pl.concat([_compact(_ROW_SCHEMA.to_frame()), *frames])
        frames.clear()
        is_erasure = pl.col("kind") == _Kind.ERASURE
        erasures = rows.filter(is_erasure).sort("seq").unique("user_id", keep="last")
        rows = _without_erased(rows.filter(~is_erasure), erasures)
        return pl.concat([standing(rows.sort("seq", maintain_order=True)), erasures])

    def _read(self, name: str) -> pl.DataFrame:
        data = self._store.read(name)
        try:
            version = pl.read_parquet_metadata(io.BytesIO(data)).get(_VERSION_KEY)
            require_version(name, int(version) if version else None, ARCHIVE_VERSION)
            return _compact(pl.read_parquet(data))
        except (pl.exceptions.PolarsError, OSError) as error:
            raise FormatError(f"{name} is damaged ({error}); restore or delete it") from None


def _compact(rows: pl.DataFrame) -> pl.DataFrame:
    """Ids as categories take a quarter of the memory, and compare as integers."""
    return rows.with_columns(pl.col("user_id", "item_id").cast(pl.Categorical))


def _without_erased(rows: pl.DataFrame, erasures: pl.DataFrame) -> pl.DataFrame:
    """What a user does after their erasure is kept: they are somebody new."""
    if erasures.is_empty():
        return rows
    erased_at = dict(erasures.select("user_id", "seq").iter_rows())
    users = rows["user_id"].unique()
    cutoffs = pl.DataFrame({"user_id": users, "cut": [erased_at.get(_hashed(u), 0) for u in users]})
    joined = rows.join(cutoffs, "user_id", maintain_order="left")
    return joined.filter(pl.col("seq") > pl.col("cut")).drop("cut")


def _hashed(user_id: str) -> str:
    return sha256(user_id.encode()).hexdigest()
