"""What feedback, silence and imports do to a user's facts."""

import math

import numpy as np
import pytest

from glowplug import Item, Recommender, Scale
from glowplug.config.event_types import EVENT_TYPES
from glowplug.contracts import limits
from glowplug.contracts.errors import FormatError
from glowplug.contracts.events import Feedback, Import, ImportRow, Replay, Request, Tick
from glowplug.contracts.outcomes import Ignored, Showing
from glowplug.contracts.reactions import Reaction


def facts(recommender, user_id="ada"):
    return {fact.item_id: fact for fact in recommender.profile(user_id).facts}


@pytest.mark.parametrize(
    ("scale", "kind", "value", "reaction", "reward"),
    [
        (Scale(1, 5), "rating", 4, Reaction.HIGH_RATING, 0.8),
        (Scale(0.5, 5), "rating", 3.5, Reaction.LOW_RATING, 0.7),
        (Scale(-10, 10), "rating", 0, Reaction.LOW_RATING, 0.5),
        (Scale(-10, 10, like_at=0), "rating", 0, Reaction.HIGH_RATING, 0.5),
        (Scale(), "click", None, Reaction.CLICK, 1),
        (Scale(), "like", None, Reaction.LIKE, 1),
        (Scale(), "dislike", None, Reaction.DISLIKE, 0),
        (Scale(), "skip", None, Reaction.SKIP, 0),
    ],
)
def test_the_reward_rules(scale, kind, value, reaction, reward):
    assert EVENT_TYPES[kind].judge(value, scale) == (reaction, reward)


@pytest.mark.parametrize("value", [None, 5.5, -1, math.nan, math.inf])
def test_a_rating_off_the_scale_is_refused_and_changes_nothing(recommender, value):
    with pytest.raises(ValueError, match="`value`"):
        recommender.feedback("ada", "jazz-0", "rating", value)
    assert recommender.profile("ada").feedback_count == 0


def test_a_repeated_event_id_is_applied_once(recommender):
    batch = [("e1", "jazz-0"), ("e1", "jazz-0"), ("e2", "jazz-1")]
    for event_id, item_id in batch * 2:
        recommender.feedback("ada", item_id, "like", event_id=event_id)
    assert recommender.profile("ada").feedback_count == 2


def test_a_whole_batch_can_be_retried(recommender):
    for number in [*range(limits.BATCH_LENGTH)] * 2:
        recommender.feedback("ada", number, "click", event_id=number)
    assert recommender.profile("ada").feedback_count == limits.BATCH_LENGTH


def test_the_later_rating_stands_whichever_arrives_last(recommender):
    recommender.feedback("ada", "jazz-0", "rating", 2, timestamp=200)
    recommender.feedback("ada", "jazz-0", "rating", 5, timestamp=100)
    assert facts(recommender)["jazz-0"].value == 2


def test_a_verdict_outweighs_a_click_and_a_click_a_skip(recommender):
    for kind in ("dislike", "click", "skip"):
        recommender.feedback("ada", "jazz-0", kind)
    for kind in ("click", "skip"):
        recommender.feedback("ada", "jazz-1", kind)
    assert [facts(recommender)[f"jazz-{n}"].reaction for n in (0, 1)] == ["dislike", "click"]


def test_seconds_milliseconds_and_iso_dates_agree(recommender):
    spellings = [1648944000, 1648944000000, "2022-04-03T02:00:00+02:00", "2022-04-03T00:00:00"]
    for number, timestamp in enumerate(spellings):
        recommender.feedback("ada", number, "like", timestamp=timestamp)
    assert {fact.time for fact in facts(recommender).values()} == {1648944000}
    for bad in ("03-04-2022", "9999-01-01T00:00:00Z", "0001-01-01T00:00:00Z", 1e300):
        with pytest.raises(ValueError, match="timestamp"):
            recommender.feedback("ada", "jazz-0", "like", timestamp=bad)


def test_a_fast_clock_does_not_block_later_ratings(recommender, clock):
    recommender.feedback("ada", "jazz-0", "rating", 1, timestamp=clock.now + 3600)
    clock.now += 1
    recommender.feedback("ada", "jazz-0", "rating", 5)
    assert facts(recommender)["jazz-0"].value == 5


def test_the_later_of_two_fast_stamps_stands(recommender, clock):
    recommender.feedback("ada", "jazz-0", "rating", 2, timestamp=clock.now + 20)
    recommender.feedback("ada", "jazz-0", "rating", 5, timestamp=clock.now + 10)
    assert facts(recommender)["jazz-0"].value == 2


def test_what_could_not_be_saved_is_refused_at_once(recommender):
    with pytest.raises(ValueError, match="title"):
        recommender.put_items([Item(item_id="x", title="y" * 1001)])
    with pytest.raises(ValueError, match="surrogate"):
        recommender.feedback("ada", "\ud800", "like")


def test_an_integer_id_is_its_decimal_string(recommender):
    recommender.feedback(7, np.int64(7), "like")
    recommender.feedback("7", "007", "like")
    assert facts(recommender, "7").keys() == {"7", "007"}


def test_silence_counts_at_the_next_request_and_a_late_reaction_replaces_it(recommender):
    clicked, late, ignored = (item.item_id for item in recommender.recommend("ada", 3).items)
    recommender.feedback("ada", clicked, "click")
    assert facts(recommender)[late].reaction == "shown"
    silence, *_ = recommender.apply(Request(user_id="ada", k=1))
    assert isinstance(silence, Ignored)
    assert silence.positions == {late: 1, ignored: 2}
    (outcome,) = recommender.apply(Feedback(user_id="ada", item_id=late, type="like"))
    assert outcome.showing == Showing("default", True, 0, 1, 2, silence.recommendation_id)
    assert [facts(recommender)[i].reaction for i in (late, ignored)] == ["like", "ignored"]


def test_silence_counts_after_half_an_hour_and_only_once(recommender, clock):
    recommender.recommend("ada", 2)
    clock.now += 1799
    assert recommender.apply(Tick(user_id="ada")) == []
    clock.now += 1
    (silence,) = recommender.apply(Tick(user_id="ada"))
    assert len(silence.positions) == 2
    assert not any(isinstance(out, Ignored) for out in recommender.apply(Request(user_id="ada")))


def test_the_gains_of_one_showing_add_up_to_its_last_reward(recommender):
    (item,) = recommender.recommend("ada", 1).items
    gains = [
        recommender.apply(Feedback(user_id="ada", item_id=item.item_id, type=kind, value=value))[
            0
        ].gain
        for kind, value in [("click", None), ("click", None), ("rating", 3.0), ("click", None)]
    ]
    assert gains == [1, 0, -0.4, 0]


def test_feedback_on_an_item_that_was_never_shown_still_teaches(recommender):
    (outcome,) = recommender.apply(Feedback(user_id="ada", item_id="soul-0", type="like"))
    assert (outcome.showing, outcome.gain) == (None, 0)
    assert recommender.recommend("ada", 1).items[0].reason.item_id == "soul-0"


def test_importing_twice_changes_nothing_and_untimed_rows_lose(recommender):
    rows = [ImportRow("a", "rating", 3.7, 100), ImportRow("a", "rating", 1), ImportRow("b", "like")]
    batch = Import(user_id="ada", scale=Scale(1, 5), rows=rows)
    (outcome,) = recommender.apply(batch)
    assert outcome.item_ids == ["a", "a", "b"]
    assert recommender.apply(batch) == []
    assert (facts(recommender)["a"].value, facts(recommender)["a"].source) == (3.7, "import")
    assert recommender.profile("ada").feedback_count == 0


def test_a_long_history_sheds_its_skips_before_its_verdicts(recommender):
    def rows(kind, count):
        for start in range(0, count, 1000):
            batch = [ImportRow(f"{kind}{n}", kind, time=n + 1) for n in range(start, start + 1000)]
            recommender.apply(Import(user_id="ada", scale=Scale(), rows=batch))

    recommender.feedback("ada", "jazz-0", "dislike", timestamp=1)
    rows("skip", limits.HISTORY_LENGTH + 2000)
    assert recommender.profile("ada").fact_count <= limits.HISTORY_LENGTH
    assert not recommender.recommend("ada", candidates=["jazz-0"]).items


def test_a_replay_never_wipes_a_real_user(recommender):
    recommender.feedback("ada", "jazz-0", "like")
    with pytest.raises(ValueError, match="real user"):
        recommender.apply(Replay(user_id="ada", best_rewards=[]))


def test_erasure_leaves_a_new_user(recommender):
    recommender.feedback("ada", "jazz-0", "like", event_id="e")
    recommender.erase("ada")
    assert recommender.profile("ada").facts == []
    assert recommender.recommend("ada").items == recommender.recommend("bob").items


def test_a_saved_recommender_goes_on_as_the_original_would(tastes, tmp_path):
    original = Recommender.fit(tastes, policies=["default"], diversity=0.3)
    original.feedback("ada", "punk-0", "rating", 5)
    original.save(tmp_path / "saved")
    loaded = Recommender.load(tmp_path / "saved")
    for user_id in ("ada", "user-3"):
        assert loaded.recommend(user_id).items == original.recommend(user_id).items
    assert loaded.profile("user-3").liked_categories.keys() == {"soul"}
    (tmp_path / "saved").write_bytes(b"not a zip")
    with pytest.raises(FormatError, match="not a saved recommender"):
        Recommender.load(tmp_path / "saved")
