"""An export reads back as the same events and items, and no cell of it is a formula."""

import csv
import itertools

import polars as pl
import pytest

from glowplug import Item, Scale, Store, load
from glowplug.contracts.events import Feedback, Merge
from glowplug.datasets.imports import import_events
from glowplug.storage.archive import Archive
from glowplug.storage.event_log import EventLog
from glowplug.storage.export import export_events, export_items
from glowplug.storage.log_rows import Rows

ODD = [
    "=1+1",
    "@a",
    "+b",
    "-c",
    "-5",
    "'d",
    "'\"e",
    " =f",
    "\t=g",
    "h\r\n",
    'i\\"j',
    "NULL",
    "7.0",
    "1E+12",
    "é,;",
]
ITEMS = [
    *(
        Item(item_id=text, title=text, categories=(text, "a, b"), attributes={text: text})
        for text in ODD
    ),
    Item(
        item_id="x",
        year=7,
        available=False,
        published_at=1.25,
        attributes={"n": 1, "s": "1", "l": []},
    ),
    Item(item_id="gone", deleted=True),
]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_export_reads_back_whole_and_adds_nothing_to_its_source(
    recommender_with, clock, tmp_path, suffix
):
    clock.now = 1.7e9
    source, rows, folder = recommender_with(ITEMS, scale=Scale(1, 10)), Rows(), tmp_path / "export"
    events = [
        *(
            Feedback(user_id=text, item_id=text, type="view", context={text: text, "n": 1})
            for text in ODD
        ),
        *(
            Feedback(user_id="visitor", item_id="x", type="purchase", value=n + 0.1)
            for n in range(3)
        ),
        Merge(user_id="ada", visitor="visitor"),
        Feedback(user_id="ada", item_id="x", type="purchase", undo=True),
        Feedback(user_id="ada", item_id="never listed", type="rating", value=7, event_id="7.0"),
    ]
    for seq, outcome in enumerate(itertools.chain.from_iterable(map(source.apply, events)), 1):
        clock.now += 0.1234567
        outcome.seq = seq
        rows.add(outcome)
    EventLog(Store(str(tmp_path))).append(0, rows)
    folder.mkdir()
    export_items(ITEMS, folder / f"items.{suffix}")
    assert (
        export_events(Archive(Store(str(tmp_path))), Scale(1, 10), folder / f"events.{suffix}")
        == len(ODD) + 3
    )

    dataset = load(folder)
    assert (dataset.items, dataset.scale) == (ITEMS, Scale(1, 10))
    assert dataset.feedback.filter(type="purchase")["value"].to_list() == [0.1, 1.1]
    assert dataset.feedback["context"].head(1).str.json_decode(
        pl.Struct({"=1+1": pl.String, "n": pl.Int64})
    ).to_list() == [{"=1+1": "=1+1", "n": 1}]
    copy = recommender_with(ITEMS)
    for batch in import_events(dataset):
        assert copy.apply(batch)
        assert source.apply(batch) == []
    for user_id in (*ODD, "ada"):
        ours, theirs = (
            [(f.item_id, f.reward, f.events) for f in one.profile(user_id).facts]
            for one in (source, copy)
        )
        assert ours == theirs != []
    for file in folder.glob("*.csv"):
        cells = {cell for row in csv.reader(file.open(newline="")) for cell in row}
        assert {cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))} == {"-5"}
