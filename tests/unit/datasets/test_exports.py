import json
import re
from datetime import UTC, date, datetime

import polars as pl
import pytest

from glowplug import Recommender
from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.reactions import Scale
from glowplug.datasets.dataset import FEEDBACK_SCHEMA
from glowplug.datasets.facts import imported_facts
from glowplug.datasets.imports import import_events
from glowplug.datasets.loading import load

TEN = datetime(2022, 4, 3, 10, tzinfo=UTC).timestamp()
HEADER = "user_id,item_id,rating,timestamp\n"
BODY = "ann,007,4.5,1648980000\nZoë,7,5,1648980060\n"
CLEAN = HEADER + BODY
ROWS = [("ann", "007", "rating", 4.5, TEN), ("Zoë", "7", "rating", 5.0, TEN + 60)]


def refused(message):
    return pytest.raises(GlowplugError, match=re.escape(message))


SAVED_AS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Ratings by user and item, 2022\n,,,\n" + CLEAN,
    "other letter case": "User ID,ITEM-ID,Rating,TimeStamp\n" + BODY,
    "other names": "customerId,sku,stars,created_at\n" + BODY,
    "other order": "note,time,rating,item,user\n,1648980000,4.5,007,ann\nx,1648980060,5,7,Zoë\n",
    "joined exports": CLEAN.replace("Zoë", HEADER + "Zoë"),
    "no header": BODY,
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    dataset = read(content)
    assert dataset.feedback[:, :5].rows() == ROWS
    assert dataset.feedback.schema == FEEDBACK_SCHEMA


BAD = {
    "": "export.csv is empty",
    HEADER: "export.csv has no rows",
    "who,what\nann,7\n": "no user column among 'who', 'what'; name it with --column user=HEADER",
    "user,item,Item\n": "two columns called 'item'",
    CLEAN + ",7,5,1\n": "line 4: the user id is missing",
    CLEAN + f"bob,{'x' * 257},5,1\n": "is longer than 256 characters",
    CLEAN + "bob,9.78044E+12,5,1\n": "line 4: the item id '9.78044E+12' was rounded",
    CLEAN + "bob,7,,1\n": "line 4: the rating is missing",
    CLEAN + "\n\nbob,7,inf,1\n": "line 6: the rating 'inf' is not a number",
    CLEAN + '"b\nob",7,5,1\nbob,7,good,1\n': "line 6: the rating 'good' is not a number",
    CLEAN + "bob,7,4,5,1\n": "line 4: more than the 4 fields",
    CLEAN + "bob,7\n": "line 4: fewer than the 4 fields",
    CLEAN + '"bob,7,5,1\ncy,7,5,1\n': "line 4: badly quoted",
    CLEAN + "bob,7,5,03-04-2022\n": (
        "line 4: the date '03-04-2022' has its year last, which leaves day and month ambiguous"
    ),
    CLEAN + "bob,7,5,soon\n": "line 4: 'soon' is not a time",
    CLEAN + "bob,7,5,2222-01-01\n": "line 4: the time '2222-01-01' is in the future",
    CLEAN + "bob,7,5,9648980000000000\n": "is in the future",
    CLEAN + "bob,7,5,-1\n": "line 4: the time '-1' is before 1970",
    CLEAN + "bob,7,5,1.64898E+12\n": "line 4: the time '1.64898E+12' was rounded",
    HEADER + "bob,7,5,44654.41\n": "line 2: '44654.41' is a spreadsheet's day number",
    "user,item,event\nann,7,shipped\n": "line 2: the event type 'shipped' is not known",
    CLEAN.encode("cp1252"): "line 3: not UTF-8 text",
    CLEAN.encode("utf-16"): "line 1: not UTF-8 text",
}


@pytest.mark.parametrize(("content", "message"), BAD.items(), ids=list(BAD.values()))
def test_a_bad_file_is_refused_with_its_cause_and_line(read, content, message):
    with refused(message):
        read(content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", "PK", "not a readable workbook"),
        ("a.zip", "PK", "not a readable zip file"),
        ("a.parquet", CLEAN, "not a readable Parquet file"),
        ("a.jsonl", '{"user": 1, "item": 2}\n\n{oops\n', "line 3: not one whole JSON object"),
    ],
)
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name, content, message):
    with refused(message):
        read(content, name=name)


def test_a_missing_file_is_named(tmp_path):
    with refused("nothing.csv is neither a file nor a MovieLens name"):
        load(tmp_path / "nothing.csv")
    (tmp_path / "export.csv").write_text(CLEAN, encoding="utf-8")
    with refused("nothing.csv: No such file"):
        load(tmp_path / "export.csv", tmp_path / "nothing.csv")


def test_ids_are_never_read_as_numbers(read):
    dataset = read("user,item\n1,007\n1,7\n1,7.0\n1,NA\n")
    assert [item.item_id for item in dataset.items] == ["007", "7", "7.0", "NA"]


@pytest.mark.parametrize(
    "spelling",
    [
        "1648980000",
        "1648980000000",
        "2022-04-03T10:00:00Z",
        "2022-04-03T12:00:00+02:00",
        "2022-04-03 10:00:00.000 UTC",
        "2022/04/03 10:00",
    ],
)
def test_spellings_of_a_time_agree(read, spelling):
    times = read(f"user,item,time\n1,a,{spelling}\n1,b,\n1,c,200\n").feedback["time"]
    assert times.to_list() == [TEN, None, 200]


def test_a_column_of_compact_dates_is_not_read_as_seconds(read):
    assert read("user,item,date\n1,a,20220403\n").feedback["time"].to_list() == [TEN - 36_000]


@pytest.mark.parametrize("other", ["", "0", "1648980000", "2022-04-03T10:00:00Z", "20220404"])
@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("20220403", TEN - 36_000),
        ("20220403.0", TEN - 36_000),
        ("202204031000", TEN),
        ("20220403100005", TEN + 5),
    ],
)
def test_a_compact_date_is_a_date_whatever_stands_beside_it(read, cell, seconds, other):
    assert read(f"user,item,date\n1,a,{cell}\n2,a,{other}\n").feedback["time"][0] == seconds


def test_a_compact_date_that_does_not_exist_is_refused_and_a_counter_stays_one(read):
    with refused("line 4: '20221341' is not a time"):
        read("user,item,date\n1,a,20220403\n2,a,20220404\n3,a,20221341\n")
    counts = [20220403, 20225000, 31000000]
    assert (
        read("user,item,time\n" + "".join(f"1,a,{n}\n" for n in counts)).feedback["time"].to_list()
        == counts
    )


@pytest.mark.parametrize("separator", ["\t", "|"])
@pytest.mark.parametrize(
    "titles",
    [
        ['"Heroes', "Low", '12" Single'],
        ['"Heroes', "Low", 'Single 12"'],
        ['"Heroes"', 'A "B" C', '"'],
    ],
)
def test_a_quote_in_a_file_that_does_not_quote_is_part_of_its_title(read, separator, titles):
    rows = zip(["id", "007", "7", "8"], ["title", *titles], strict=True)
    items = read(CLEAN, "".join(f"{separator.join(row)}\n" for row in rows)).items
    assert [item.title for item in items] == titles


def test_a_tab_separated_file_that_does_quote_is_unquoted(read):
    items = read(CLEAN, 'id\ttitle\n007\t"12"" Single"\n7\t"two\nlines"\n8\t"a\tb"\n').items
    assert [item.title for item in items] == ['12" Single', "two\nlines", "a\tb"]


def test_json_lines_keep_ids_apart_and_keys_that_come_late(read):
    records = [{"user_id": 1, "item_id": item, "type": "click"} for item in [7, "007", 7.0] * 50]
    records.append({"user_id": 2**63, "item_id": "a", "type": "rating", "value": 5, "ts": TEN})
    dataset = read("\n".join(map(json.dumps, records)), name="events.jsonl")
    assert [item.item_id for item in dataset.items] == ["7", "007", "7.0", "a"]
    assert dataset.feedback.row(-1)[:5] == (str(2**63), "a", "rating", 5.0, TEN)


def test_parquet_reads_as_the_same_rows_in_text_do(tmp_path):
    times = pl.Series([datetime.fromtimestamp(row[4], UTC) for row in ROWS])
    pl.DataFrame(
        {
            "user": ["ann", "Zoë"],
            "item": pl.Series(["007", "7"], dtype=pl.Categorical),
            "rating": pl.Series([4.5, 5], dtype=pl.Float32),
            "time": times.dt.convert_time_zone("Asia/Tokyo"),
            "context": [{"page": 1}, None],
        }
    ).write_parquet(tmp_path / "ratings.parquet")
    items = {"id": [7], "genres": [["Drama", "A|B"]], "release_date": [date(1999, 5, 1)]}
    pl.DataFrame(items).write_parquet(tmp_path / "items.parquet")
    dataset = load(tmp_path / "ratings.parquet", tmp_path / "items.parquet")
    assert dataset.feedback[:, :5].rows() == ROWS
    assert (dataset.items[0].categories, dataset.items[0].year) == (("Drama", "A|B"), 1999)


def test_event_types_and_ratings_may_be_mixed(read):
    dataset = read("user,item,event,rating\n1,a,Click,\n1,b,dislike,\n1,c,rating,5\n1,d,,2\n")
    kinds = [("click", None), ("dislike", None), ("rating", 5), ("rating", 2)]
    assert dataset.feedback.select("type", "value").rows() == kinds


def test_rows_with_neither_rating_nor_type_are_likes(read, capsys):
    dataset = read("user,item,session_id\n1,a,1\n2,a,2\n")
    assert dataset.feedback["type"].to_list() == ["like", "like"]
    assert "every row counts as a like" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("low", "high", "column"), [("1", "5", "rating"), ("dislike", "like", "type")]
)
def test_verdicts_under_an_unknown_header_are_not_taken_for_likes(read, low, high, column):
    content = f"user,item,Urteil\n1,a,{low}\n1,b,{high}\n"
    with refused(f"--column {column}='Urteil'"):
        read(content)
    assert read(content, columns={column: "Urteil"}).feedback["type"][0] != "like"
    assert read(content, columns={column: ""}).feedback["type"][0] == "like"


def test_columns_can_be_mapped_by_header_or_by_position(read):
    mapping = {"user": "Käufer", "item_id": "ware", "rating": "note", "timestamp": "user"}
    assert read("Käufer,Ware,Note,User\n" + BODY, columns=mapping).feedback[:, :5].rows() == ROWS
    swapped = read("a,ann,5\n", columns={"user": "2", "item": "1", "rating": "3"})
    assert swapped.feedback[:, :5].rows() == [("ann", "a", "rating", 5, None)]
    with refused("no column 'when'"):
        read(CLEAN, columns={"time": "when"})
    with refused("not 'colour'"):
        read(CLEAN, columns={"colour": "x"})


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [([1, 3, 5], Scale(1, 5)), ([1.5, 5], Scale(0.5, 5)), ([0, 1], Scale(0, 1))],
)
def test_a_common_scale_is_used_and_announced(read, capsys, ratings, scale):
    assert read("".join(f"1 {i} {rating}\n" for i, rating in enumerate(ratings))).scale == scale
    printed = capsys.readouterr()
    assert f"--scale {scale}" in printed.err
    assert not printed.out


@pytest.mark.parametrize(("low", "high"), [(0.5, 4), (1, 10), (0, 5), (-9.5, 9.25), (1.1, 5)])
def test_any_other_scale_must_be_given(read, low, high):
    content = f"1 1 {low}\r\n1 2 {high}\r\n"
    with refused(f"the ratings run from {low} to {high}"):
        read(content)
    assert read(content, scale=Scale(low, high), like_at=high).scale == Scale(low, high, high)


def test_ratings_and_the_like_threshold_must_be_on_the_scale(read):
    with refused("line 3: the rating '5' is outside the scale 0:4.5"):
        read(CLEAN, scale=Scale(0, 4.5))
    with refused("the like threshold 8 is outside the scale"):
        read(CLEAN, like_at=8)


def test_item_columns_that_were_not_recognised_are_named(read, capsys):
    read(CLEAN, "item_id,Name,Cuisine\n7,Dal,Indian\n")
    told = capsys.readouterr().err
    assert "no categories column was recognised among 'Cuisine'" in told
    assert "no title column" not in told


def test_the_catalogue_holds_the_listed_items_and_any_others_with_feedback(read, capsys):
    items = 'ID;Name;Artist;Genres;Year\n7;"Up; away";X;Pop | Jazz;2009\nnew;Heat (1995);Y;;\n'
    found = [(i.item_id, i.title, i.categories, i.year) for i in read(CLEAN, items).items]
    assert found == [
        ("7", "Up; away", ("Pop", "Jazz"), 2009),
        ("new", "Heat (1995)", (), 1995),
        ("007", "", (), None),
    ]
    assert "lacks 1 of the 2 items" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("id,title\n7,Up\n7,Heat\n", "line 3: the item '7' was listed before"),
        (f"id,title\n7,{'x' * 1001}\n", "line 2: Expected `str` of length <= 1000"),
        ("id,year\n7,'99\n", "line 2: the year of the item '7' is not a year"),
        ("id,code\n1,7\n", "lists none of the items with feedback"),
    ],
    ids=["twice", "long title", "short year", "other ids"],
)
def test_a_bad_catalogue_is_refused(read, items, message):
    with refused(message):
        read(CLEAN, items)


def test_the_items_file_may_be_named_by_a_string(tmp_path, monkeypatch):
    (tmp_path / "export.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "products.csv").write_text("item_id,title\n007,Bond\n7,Seven\n")
    monkeypatch.chdir(tmp_path)
    assert [item.title for item in load("export.csv", "products.csv").items] == ["Bond", "Seven"]


def test_an_unknown_event_type_is_refused_with_the_option_that_reads_it(read):
    content = "user,item,type\nann,tea,Keep It\nann,tea,View\n"
    with refused("as in --type 'Keep It=view'"):
        read(content)
    assert read(content, types={"keep it": "cart"}).feedback["type"].to_list() == ["cart", "view"]
    assert read(content, types={"*": "click"}).feedback["type"].to_list() == ["click"] * 2
    with refused("must be one of"):
        read(content, types={"addtocart": "basket"})


SHOP = """user,item,type,value,time,event_id,undo,referrer
ann,tea,watched,,100,,,search
ann,tea,watched,,100,,,
ann,tea,purchase,120.5,200,e1,,
ann,tea,purchase,120.5,200,e1,,
ann,mug,purchase,3,300,,false,
ann,mug,purchase,,400,,true,
ann,pot,rating,5,500,,,
"""


def test_a_shops_export_keeps_its_repeats_money_context_and_returns(read):
    dataset = read(SHOP, event_types={"watched": "view"}, context=["referrer"])
    (batch,) = import_events(dataset)
    assert [(row.repeat, row.context) for row in batch.rows[:2]] == [
        (0, {"referrer": "search"}),
        (1, {}),
    ]
    assert [row.value for row in batch.rows[2:]] == [120.5, 3, None, 5]
    recommender = Recommender.fit(dataset, policies=["popular"])
    assert recommender.apply(batch) == []
    counts = {fact.item_id: fact.events for fact in recommender.profile("ann").facts}
    assert counts == {"tea": {"watched": 2, "purchase": 1}, "pot": {"rating": 1}}
    assert sorted(imported_facts(dataset)["item_id"]) == ["pot", "tea"]


@pytest.mark.parametrize("amount", ["1,299", "2,450.5", "2.450,5", "1 299"])
def test_a_thousands_separator_is_never_taken_for_a_decimal_comma(read, amount):
    with refused("thousands separator"):
        read(f'user,item,type,value\nann,tea,purchase,"{amount}"\n')


def test_event_ids_never_make_two_events_one(read):
    def ids_read(*ids):
        rows = "".join(f"ann,item-{number},view,{one}\n" for number, one in enumerate(ids))
        return read("user,item,type,event_id\n" + rows).feedback["event_id"].to_list()

    assert ids_read("17.0", "NULL", "NULL", "") == ["17", None, None, None]
    with refused("line 3: the event id 'order-1' is also that of another event"):
        ids_read("order-1", "order-1")
    with refused("was rounded"):
        ids_read("1.23457E+15")


def test_a_negative_amount_or_a_missing_context_column_is_refused(read):
    with refused("line 2: the value '-3' is negative"):
        read("user,item,type,value\nann,tea,purchase,-3\n")
    with refused("has no column 'device'"):
        read("user,item,type\nann,tea,view\n", context=["device"])


def test_the_time_of_one_kind_of_event_yields_to_the_time_of_the_row(read):
    both = read("user,item,clicked_at,created_at\nann,tea,,1648980000\n")
    alone = read("user,item,clicked_at\nann,tea,1648980000\n")
    assert both.feedback["time"].to_list() == alone.feedback["time"].to_list() == [TEN]
