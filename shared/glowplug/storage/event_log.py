"""The event log's files, which keep history beyond Kafka's retention.

A file's name gives the range of `seq` that it holds. So writing the same outcomes again adds
nothing, and a reader can skip whatever a crash has left in two files.
"""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple, Self
from uuid import uuid4

import polars as pl

from glowplug.contracts.errors import FormatError
from glowplug.storage import parquet
from glowplug.storage.log_rows import ERASURE_SCHEMA, Rows, user_hash
from glowplug.storage.store import PARTIAL_SUFFIX, Store, StoreError

_EVENTS = "log/events"
_ERASURES = "log/erasures"
_APPLIED_ERASURES = f"{_ERASURES}/applied{parquet.SUFFIX}"
_MERGED_BYTES = 32 * 2**20


class _File(NamedTuple):
    folder: str
    first: int
    last: int

    @classmethod
    def named(cls, name: str) -> Self:
        folder, stem = posixpath.split(name.removesuffix(parquet.SUFFIX))
        try:
            first, last = map(int, stem.split("-"))
        except ValueError:
            raise FormatError(f"{name} is not a file of the event log; move it away") from None
        return cls(folder, first, last)

    @property
    def name(self) -> str:
        return f"{self.folder}/{self.first:019d}-{self.last:019d}{parquet.SUFFIX}"


class EventLog:
    """One process writes at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def append(self, partition: int, rows: Rows) -> None:
        self.append_erasures(pl.DataFrame(rows.erasures, ERASURE_SCHEMA, orient="row"))
        frame = rows.frame()
        if rows.may_repeat:
            frame = self._without_logged(partition, frame, pl.col("seq").is_in(rows.may_repeat))
        self.append_frame(partition, frame)

    def append_erasures(self, erasures: pl.DataFrame) -> None:
        """They hide the users' rows from `frames` at once. `tidy` removes them from the files."""
        if erasures.height:
            parquet.write(self._store, f"{_ERASURES}/{uuid4().hex}{parquet.SUFFIX}", erasures)

    def append_frame(self, partition: int, rows: pl.DataFrame) -> None:
        """Takes rows in order of `seq`, and leaves out those that the log has."""
        prefix = f"{_EVENTS}/partition={partition}"
        newest = next(
            (files[-1] for day in reversed(self._days(prefix)) if (files := self._files(day))), None
        )
        rows = rows.filter(pl.col("seq") > (newest.last if newest else 0))
        # Workers' clocks differ, but a later row must never go into an earlier day.
        least_day = (
            date.fromisoformat(newest.folder.rpartition("=")[2]) if newest else date(1970, 1, 1)
        )
        days = pl.col("logged_at").dt.date().fill_null(least_day).clip(least_day).cum_max()
        for (day,), part in rows.group_by(days.alias("day"), maintain_order=True):
            file = _File(f"{prefix}/day={day}", part["seq"][0], part["seq"][-1])
            parquet.write(self._store, file.name, part)

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns of every row, a file at a time. Each user's rows come in their order."""
        erased_at = self._erased_at(self._pending_erasures())
        for folder in self._partitions():
            for rows in self._read_partition(
                folder, list(dict.fromkeys([*columns, "seq", "user_id"]))
            ):
                yield without_erased(rows, erased_at).select(columns)

    def has_pending_erasures(self) -> bool:
        return bool(self._pending_erasures())

    def tidy(self) -> None:
        """Removes erased users' rows, merges small files, and clears up after any crash."""
        pending = self._pending_erasures()
        erased_at = self._erased_at(pending)
        damage: list[FormatError] = []
        for day in [day for folder in self._partitions() for day in self._days(folder)]:
            for files in self._runs_to_merge(day):
                try:
                    self._rewrite(files, erased_at)
                except FormatError as error:  # It must not keep erased rows alive in the others.
                    damage.append(error)
                    for file in files:
                        with suppress(FormatError):
                            self._rewrite([file], erased_at)
        if damage:
            raise damage[0]
        if pending:
            everyone = self._erased_at(parquet.files_in(self._store, _ERASURES))
            applied = pl.DataFrame(list(everyone.items()), ERASURE_SCHEMA, orient="row")
            parquet.write(self._store, _APPLIED_ERASURES, applied)
            for name in pending:
                self._store.delete(name)

    def _without_logged(
        self, partition: int, rows: pl.DataFrame, is_suspect: pl.Expr
    ) -> pl.DataFrame:
        """Tells repeated imports as the step does, for rows that a user's state has let go of."""
        equal = ["user_id", "item_id", "type", "time", "reward"]
        columns = [*equal, "kind", "seq", "event_id", "repeat"]
        users = rows.filter(is_suspect)["user_id"].unique().implode()
        is_earlier = pl.col("user_id").is_in(users) & (pl.col("seq") < rows["seq"][0])
        earlier = [
            part.filter(is_earlier)
            for part in self._read_partition(f"{_EVENTS}/partition={partition}", columns)
        ]
        both = pl.concat([*earlier, rows.select(columns)])
        number = pl.col("repeat").fill_null(pl.int_range(pl.len()).over(*equal, "kind"))
        is_first = (
            pl.when(pl.col("event_id").is_null())
            .then(pl.struct(*equal, "kind", number).is_first_distinct())
            .otherwise(pl.struct("user_id", "event_id").is_first_distinct())
        )
        return rows.filter(both.select(is_first | ~is_suspect).to_series().tail(rows.height))

    def _read_partition(self, folder: str, columns: list[str]) -> Iterator[pl.DataFrame]:
        """If a file is merged away meanwhile, it goes on in the one that has taken its place."""
        last = 0
        listed: list[_File] = []
        while (
            files := [file for day in self._days(folder) for file in self._files(day)]
        ) != listed:
            listed = files
            with suppress(FileNotFoundError):
                for reached, rows in self._read_once(files, columns, last):
                    yield rows
                    last = reached
                return
        if listed:
            raise StoreError(f"a file in {folder} is listed, but cannot be found")

    def _partitions(self) -> list[str]:
        return [name for name in self._store.names(_EVENTS) if "/partition=" in name]

    def _days(self, partition_folder: str) -> list[str]:
        return [name for name in self._store.names(partition_folder) if "/day=" in name]

    def _files(self, day: str) -> list[_File]:
        return sorted(
            map(_File.named, parquet.files_in(self._store, day)), key=lambda file: file.last
        )

    def _read_once(
        self, files: list[_File], columns: list[str] | None = None, last: int = 0
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each file's last `seq`, with its rows beyond the `last` before it."""
        for file in sorted(files, key=lambda file: (file.first, -file.last)):
            if file.last > last:
                yield (
                    file.last,
                    parquet.read(self._store, file.name, columns).filter(pl.col("seq") > last),
                )
                last = file.last

    def _runs_to_merge(self, day: str) -> list[list[_File]]:
        """Neighbouring files that are small together, or that overlap."""
        runs: list[list[_File]] = []
        size = last = 0
        for name, file_size in self._store.sizes(day).items():
            if name.endswith(PARTIAL_SUFFIX):
                self._store.delete(name)
            elif name.endswith(parquet.SUFFIX):
                file = _File.named(name)
                if not runs or (size + file_size > _MERGED_BYTES and file.first > last):
                    runs.append([])
                    size = 0
                runs[-1].append(file)
                size, last = size + file_size, max(last, file.last)
        return runs

    def _rewrite(self, files: list[_File], erased_at: dict[str, int]) -> None:
        if len(files) == 1 and not erased_at:
            return
        rows = pl.concat(rows for _, rows in self._read_once(files))
        kept = without_erased(rows, erased_at)
        merged = files[0]._replace(last=max(file.last for file in files))
        if len(files) > 1 or kept.height < rows.height:
            parquet.write(self._store, merged.name, kept)
        for file in files:
            if file != merged:
                self._store.delete(file.name)

    def _pending_erasures(self) -> list[str]:
        return [
            name for name in parquet.files_in(self._store, _ERASURES) if name != _APPLIED_ERASURES
        ]

    def _erased_at(self, names: list[str]) -> dict[str, int]:
        erasures = pl.concat(
            [ERASURE_SCHEMA.to_frame(), *(parquet.read(self._store, name) for name in names)]
        )
        return dict(erasures.sort("seq").iter_rows())


def without_erased(rows: pl.DataFrame, erased_at: dict[str, int]) -> pl.DataFrame:
    """What a user does after their erasure is kept: they are somebody new."""
    if not erased_at:
        return rows
    cuts = {
        user: cut for user in rows["user_id"].unique() if (cut := erased_at.get(user_hash(user)))
    }
    return rows.filter(
        pl.col("seq") > pl.col("user_id").replace_strict(cuts, default=0, return_dtype=pl.Int64)
    )
