"""The archive, and the gate that a new model must pass."""

import polars as pl
import pytest

from glowplug.contracts.errors import FormatError
from glowplug.contracts.events import Erasure, Feedback, Replay
from glowplug.datasets.facts import imported_facts
from glowplug.storage.store import Store
from glowplug.training import gate
from glowplug.training.fitting import train
from glowplug_model_refresh.archive import Archive, Rows
from tests.support.tastes import taste_dataset


@pytest.fixture
def archive(tmp_path):
    return Archive(Store(str(tmp_path)))


@pytest.fixture
def rows_of(recommender):
    sequence = iter(range(1, 1000))

    def rows_of(*events):
        rows = Rows()
        for event in events:
            for outcome in recommender.apply(event):
                outcome.seq = next(sequence)
                rows.add(outcome)
        return rows.frame()

    return rows_of


def like(user_id, item_id="jazz-0"):
    return Feedback(user_id=user_id, item_id=item_id, type="like")


def test_the_later_rating_stands_in_training(archive, rows_of):
    for value, timestamp in [(2, 200), (5, 100)]:
        fields = {"type": "rating", "value": value, "timestamp": timestamp}
        archive.append(rows_of(Feedback(user_id="ada", item_id="jazz-0", **fields)))
    assert archive.facts()["reward"].to_list() == [pytest.approx(0.4)]


def test_an_erased_user_stays_out_even_if_their_events_are_read_again(archive, rows_of, tmp_path):
    before = rows_of(like("ada-lovelace"), like("bob"))
    archive.append(before)
    archive.append(rows_of(Erasure(user_id="ada-lovelace")))
    archive.merge()
    stored = pl.read_parquet(tmp_path / "archive")
    assert "ada-lovelace" not in stored["user_id"]
    archive.append(before)
    archive.append(rows_of(like("ada-lovelace", "jazz-1")))
    pairs = archive.facts().select("user_id", "item_id").rows()
    assert sorted(pairs) == [("ada-lovelace", "jazz-1"), ("bob", "jazz-0")]


def test_replayed_users_train_only_when_asked_to(archive, rows_of):
    starts = [
        Replay(user_id=name, best_rewards=[], train=name == "asked") for name in ("asked", "no")
    ]
    archive.append(rows_of(*starts, like("asked"), like("no")))
    assert archive.facts()["user_id"].to_list() == ["asked"]


def test_a_damaged_segment_is_named_and_never_merged_away(archive, rows_of, tmp_path):
    archive.append(rows_of(like("ada")))
    (segment,) = (tmp_path / "archive").iterdir()
    segment.write_bytes(segment.read_bytes()[:-20])
    with pytest.raises(FormatError, match=segment.name):
        archive.merge()
    assert segment.exists()


@pytest.mark.parametrize("imported", [True, False])
def test_the_gate_stops_a_worse_model_and_passes_an_equal_or_better_one(imported):
    tastes = taste_dataset(users=400)
    facts = imported_facts(tastes.feedback, tastes.scale)
    is_held_out, replays = gate.hold_out(facts.with_columns(imported=imported))
    assert not {user.user_id for user, _ in replays} & set(facts.filter(~is_held_out)["user_id"])
    sound = facts.filter(~is_held_out)
    scrambled = sound.with_columns(pl.col("item_id").shuffle(seed=0)).unique(["user_id", "item_id"])
    good, also_good, bad = (
        train(rows, tastes.items, policies=["default"]) for rows in (sound, sound[20:], scrambled)
    )
    assert "held-out users" in gate.objection(bad, good, tastes.items, replays)
    assert gate.objection(also_good, good, tastes.items, replays) is None
    assert gate.objection(good, bad, tastes.items, replays) is None


def test_too_few_users_leave_nothing_to_object_with():
    tastes = taste_dataset(users=50)
    assert gate.hold_out(imported_facts(tastes.feedback, tastes.scale))[1] == []
