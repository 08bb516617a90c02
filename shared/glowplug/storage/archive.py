"""Views of the event log."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from glowplug.contracts.reactions import Reaction
from glowplug.datasets.facts import FACT_SCHEMA, facts_in, without_undone
from glowplug.storage import archive_v1
from glowplug.storage.event_log import EventLog
from glowplug.storage.log_rows import LOG_SCHEMA
from glowplug.storage.store import Store

_IDS = ("user_id", "item_id")
_SECONDS = (pl.col("time").dt.epoch("us") / 1e6).fill_null(0.0)


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store

    def facts(self, events: pl.DataFrame | None = None) -> pl.DataFrame:
        """One row of `FACT_SCHEMA` for each user and item: the reaction that stands."""
        parts = [self.events() if events is None else events, self._weak_skips()]
        return facts_in(pl.concat(part.select(FACT_SCHEMA.names()) for part in parts))

    def events(self, *more_columns: str) -> pl.DataFrame:
        """Every event that has not been undone, with `type` and the columns of `FACT_SCHEMA`."""
        kept = ("type", "reaction", "reward", *more_columns)
        rows = pl.concat(
            rows.filter(pl.col("kind").is_in(["event", "undo"]))
            .select(
                *_IDS,
                *kept,
                _SECONDS,
                imported=pl.col("source") == "import",
                undo=pl.col("kind") == "undo",
            )
            .with_columns(pl.col(pl.String).cast(pl.Categorical))  # A quarter of the memory.
            for rows in self._frames(["kind", "time", "source", *_IDS, *kept])
        )
        return without_undone(self._by_account(rows), [*_IDS, "type", "time"]).drop("undo")

    def event_frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The same events with the log's own columns, a file at a time, so in bounded memory."""
        key, accounts = [*_IDS, "type", "time"], self._read_accounts()

        def frames(names: Sequence[str]) -> Iterator[pl.DataFrame]:
            for rows in self._frames(list(dict.fromkeys(["kind", *key, *names]))):
                yield rows.filter(pl.col("kind").is_in(["event", "undo"])).with_columns(
                    pl.col("user_id").replace(accounts), undo=pl.col("kind") == "undo"
                )

        undos = pl.concat(rows.filter("undo") for rows in frames(()))
        held = []
        for rows in frames(columns):
            held.append(rows.join(undos, key, "semi", nulls_equal=True, maintain_order="left"))
            others = rows.join(undos, key, "anti", nulls_equal=True, maintain_order="left")
            yield others.filter(~pl.col("undo")).select(columns)
        # An account's undo may lie in an earlier file than its visitor's event.
        yield without_undone(pl.concat(held).sort("undo", maintain_order=True), key).select(columns)

    def _weak_skips(self) -> pl.DataFrame:
        """Items that a feed showed in vain, unless the list was retracted afterwards."""
        shown = [*_IDS, "recommendation_id"]
        rows = pl.concat(
            rows.filter(
                pl.col("kind").is_in(["ignored", "retracted"]), pl.col("item_ids").list.len() > 0
            )
            .explode("item_ids")
            .select(
                "user_id",
                "recommendation_id",
                _SECONDS,
                item_id="item_ids",
                undo=pl.col("kind") == "retracted",
            )
            .with_columns(pl.col(_IDS).cast(pl.Categorical), pl.col("recommendation_id").hash())
            for rows in self._frames(["kind", "time", "user_id", "item_ids", "recommendation_id"])
        )
        return without_undone(self._by_account(rows), shown).select(
            *_IDS,
            "time",
            reaction=pl.lit(Reaction.IGNORED.value, pl.UInt8),
            reward=pl.lit(0, pl.Float32),
            imported=False,
        )

    def _by_account(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A merged visitor's rows become the account's, and go before its own."""
        if not (accounts := self._read_accounts()):
            return rows
        user_id = pl.col("user_id").cast(pl.String)
        is_visitor = user_id.is_in(list(accounts))
        adopted = rows.filter(is_visitor).with_columns(
            user_id.replace(accounts).cast(pl.Categorical)
        )
        return pl.concat([adopted, rows.filter(~is_visitor)])

    def _read_accounts(self) -> dict[str, str]:
        """Follows each merge to its end. Of merges in a circle, the least id is the account."""
        merges = pl.concat(
            rows.filter(kind="merge") for rows in self._frames(["kind", "user_id", "account"])
        )
        pointers = dict(merges.select("user_id", "account").iter_rows())
        accounts = {}
        for visitor in pointers:
            path = [visitor]
            while (onward := pointers.get(path[-1])) and onward not in path:
                path.append(onward)
            accounts[visitor] = min(path[path.index(onward) :]) if onward else path[-1]
        return accounts

    def _frames(self, columns: list[str]) -> Iterable[pl.DataFrame]:
        yield LOG_SCHEMA.to_frame().select(columns)
        if archive_v1.is_unmigrated(self._store):
            yield archive_v1.read(self._store)[0].select(columns)
        else:
            yield from EventLog(self._store).frames(columns)
