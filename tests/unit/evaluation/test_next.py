"""The `next` protocol's split, its delay and its scores."""

import polars as pl
import pytest

from glowplug import Item, Scale
from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.dataset import Dataset
from glowplug.evaluation.moments import Moment, split_by_file, split_by_time
from glowplug.evaluation.next_protocol import Player
from glowplug.evaluation.next_results import score_lists
from glowplug.training.offline import train_on, world_of


def views(*rows):
    feedback = pl.DataFrame(
        rows, {"user_id": pl.String, "item_id": pl.String, "time": pl.Float64}, orient="row"
    )
    item_ids = frozenset(feedback["item_id"])
    return Dataset(
        feedback.with_columns(type=pl.lit("view")),
        [Item(item_id=i) for i in sorted(item_ids)],
        Scale(),
        unlisted=item_ids,
    )


def lists(split, policy):
    world = world_of(train_on(split.history, [policy], 0), split.history, None)
    return [
        (moment.user_id, shown[policy])
        for moment, shown in Player(world, split).play(split.moments(), [policy], 5)
    ]


HISTORY = [(f"old-{n}", "a", 1000 + n) for n in range(16)]


def test_the_last_fifth_is_cut_into_moments_of_one_user_and_time():
    later = [("old-0", "a", 2000), ("ada", "b", 2000), ("old-0", "c", 2000), ("ada", "c", 2001)]
    split = split_by_time(views(*later, *HISTORY))
    assert [item.item_id for item in split.history.items] == ["a"]
    assert [
        (m.user_id, sorted(m.targets), sorted(m.new_targets), m.is_first_visit)
        for m in split.moments()
    ] == [
        ("old-0", ["a", "c"], ["c"], False),
        ("ada", ["b"], ["b"], True),
        ("ada", ["c"], ["c"], False),
    ]
    assert [bool(moment.targets) for moment in split.moments(2)] == [True, False, True]


def test_other_users_events_and_the_items_in_them_count_after_ten_seconds():
    later = [("ada", "b", 2000), ("bob", "a", 2009), ("cy", "a", 2010), ("ada", "a", 2011)]
    assert lists(split_by_time(views(*HISTORY, *later)), "again") == [
        ("ada", ["a"]),
        ("bob", ["a"]),
        ("cy", ["a", "b"]),
        ("ada", ["b", "a"]),
    ]


def test_a_test_files_users_teach_only_themselves_and_their_first_moment_is_not_scored():
    history = views(*HISTORY[:2], ("x", "b", 1000))
    sessions = [
        (user, item, 2000 + 100 * n + step)
        for n, user in enumerate("uvwx")
        for step, item in enumerate("bb")
    ]
    split = split_by_file(history, views(*sessions, ("z", "new", 3000), ("z", "a", 3001)))
    assert [shown for _, shown in lists(split, "again")] == [["b", "a"]] * 4 + [["a", "b"]]


def test_a_moment_scores_its_share_of_the_possible_hits_and_its_first_rank():
    def moment(targets, new=""):
        return Moment("ada", 0, [], frozenset(targets), frozenset(new), False)

    results = score_lists(
        [(moment("ab", "b"), {"p": ["x", "a"]}), (moment("abc"), {"p": ["c", "a"]})], 2
    )
    printed = results.to_json()["policies"]["p"]
    assert (printed["hit_rate"], printed["mrr"]) == (0.75, 0.75)
    assert printed["new_items"] == {"hit_rate": 0, "mrr": 0, "moments": 1}
    assert printed["first_visits"]["hit_rate"] is None


def test_rows_with_no_time_are_refused():
    with pytest.raises(GlowplugError, match="1 have none"):
        split_by_time(views(*HISTORY, ("ada", "a", None)))
