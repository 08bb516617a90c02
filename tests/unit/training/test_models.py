import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from glowplug.catalogue.text import unit
from glowplug.contracts.errors import FormatError
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Reaction
from glowplug.policies.als import ratings, wals
from glowplug.policies.model import Model
from glowplug.policies.parts import Training
from glowplug.policies.taste import prior, user_types
from glowplug.policies.trained import HEAD, TrainedModel
from glowplug.ranking.similar import nearness
from glowplug.training import neighbours
from glowplug.training.accuracy import rmse
from glowplug.training.fitting import interactions, train
from glowplug.training.model_file import dump, load
from tests.support.camps import CAMPS, ITEMS, camp_facts, facts_of

LIKE, SKIP = (Reaction.LIKE, 1), (Reaction.SKIP, 0)


@pytest.fixture(scope="module")
def model():
    return train(camp_facts(), ITEMS)


def like_rates(facts, items=()):
    model = train(facts, items, policies=["default"])
    return dict(zip(model.item_ids, model.tables[prior.LIKING][:, -1], strict=True))


def test_the_order_of_facts_and_items_does_not_change_the_model(model):
    shuffled = camp_facts().sample(fraction=1, shuffle=True, seed=1)
    assert dump(train(shuffled, ITEMS[::-1])) == dump(model)


def test_rows_are_ordered_by_reactions_and_skips_do_not_count():
    rows = [("u", "rated", Reaction.LOW_RATING, 0.2), ("v", "rated", *LIKE), ("u", "liked", *LIKE)]
    rows += [(user, "skipped", *SKIP) for user in "uvw"]
    model = train(facts_of(rows), [Item(item_id="unseen")])
    assert model.item_ids == ["rated", "liked", "unseen", "skipped"]
    assert model.popularity.tolist() == [2, 1, 0, 0]
    assert model.likes.tolist() == [1, 1, 0, 0]
    assert model.shown.tolist() == [2, 1, 0, 3]


def test_a_model_holds_no_users_id_or_row(model):
    assert b"user-" not in dump(model)
    with np.load(io.BytesIO(dump(model)), allow_pickle=False) as arrays:
        assert not any(240 in array.shape for array in arrays.values())
    assert np.exp(model.constants[user_types.PRIOR]).min() * 240 > 2.99


def test_only_the_parts_that_are_needed_are_kept():
    assert list(train(camp_facts(), ITEMS, policies=["mean"]).tables) == [ratings.MEANS]


def test_a_damaged_file_is_refused(model):
    data = dump(model)
    flipped = bytearray(data)
    flipped[len(data) // 2] ^= 1
    poisoned = dump(replace(model, likes=model.likes * np.nan))
    short = dump(replace(model, likes=model.likes[1:]))
    for damaged in (b"", b"not a model", data[:-100], bytes(flipped), poisoned, short):
        with pytest.raises(FormatError, match="damaged"):
            load(damaged)


def test_a_file_from_a_newer_release_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("glowplug.training.model_file.FORMAT_VERSION", 99)
        newer = dump(model)
    with pytest.raises(FormatError, match="version 99"):
        load(newer)


def test_adding_items_appends_the_unknown_ones_and_leaves_the_old_model_alone(model):
    before = dump(model)
    grown = Model(model, [ITEMS[0], Item(item_id="new"), Item(item_id="new")])
    assert grown.item_ids == [*model.item_ids, "new"]
    assert dump(model) == before
    assert "new" not in model.item_ids


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize("trained", [True, False])
def test_the_nearest_items_to_old_and_new_ones_are_of_their_kind(model, metric, trained):
    grown = Model(model if trained else TrainedModel.empty(), ITEMS)
    grown.put_items([Item(item_id="folk-new", categories=("folk",))])
    assert np.linalg.norm(grown.directions, axis=1) == pytest.approx(1, abs=1e-5)
    for item_id in ("folk-3", "folk-new"):
        best = np.argsort(-nearness(grown, grown.row_of[item_id], metric))[:8]
        assert all(grown.item_ids[row].startswith("folk") for row in best)


def test_a_large_catalogue_has_neighbours_beyond_its_head():
    items = [Item(item_id=f"{n:05}", categories=(CAMPS[n % 3],)) for n in range(HEAD + 60)]
    neighbours = train(facts_of([]), items, policies=["default"]).neighbours
    assert neighbours.shape == (HEAD + 60, 16)
    assert neighbours.min() >= HEAD
    assert (neighbours % 3 == np.arange(HEAD + 60)[:, None] % 3).all()


def test_the_approximate_search_finds_most_of_the_nearest(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(50, 32)).repeat(200, axis=0) + rng.normal(size=(10_000, 32)))
    exact = neighbours.nearest_neighbours(vectors, vectors[::50], 10)
    assert (exact[:, 0] == np.arange(0, 10_000, 50)).all()
    monkeypatch.setattr(neighbours, "_MOST_SEARCHED_EXACTLY", 1_000)
    found = neighbours.nearest_neighbours(vectors, vectors[::50], 10)
    assert (found[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.9


def test_users_who_never_reacted_teach_nothing(model):
    idle = facts_of(
        [(f"idle-{n}", "jazz-0", Reaction.IGNORED, 0) for n in range(2400)], imported=False
    )
    assert dump(train(pl.concat([camp_facts(), idle]), ITEMS)) == dump(model)


def test_factorisation_predicts_ratings_better_than_item_means_do():
    errors = rmse(camp_facts(), ITEMS)
    assert errors["factorisation"] < 0.9 * errors["mean"]
    assert errors["content"] < 0.9 * errors["mean"]
    assert rmse(facts_of([("u", "i", *LIKE)]), []) == {}


def test_a_user_with_no_ratings_gets_the_item_means():
    facts = pl.concat((facts_of([("blank", "jazz-0", *SKIP)]), camp_facts()))
    blank, other, *_ = ratings.user_vectors(Training(interactions(facts, ITEMS), seed=0))
    assert not blank.any()
    assert other.any()


def test_a_new_item_is_projected_from_the_few_users_who_liked_it(model):
    def vectors(item_ids):
        return model.tables[wals.FACTORS][[model.item_ids.index(item_id) for item_id in item_ids]]

    def fan_of(camp, start):
        liked = vectors(f"{camp}-{n}" for n in range(start, start + 10))
        return wals.project(liked, np.ones(10), model.constants[wals.ITEM_GRAM])

    fans = np.array([fan_of("punk", start) for start in range(5)])
    item = wals.project(fans, np.ones(5), model.constants[wals.USER_GRAM])
    assert item @ fan_of("punk", 6) > 3 * abs(item @ fan_of("jazz", 6))


def test_a_live_log_judges_an_item_by_the_users_who_were_shown_it():
    rows = [(f"u{n}", "common", *(SKIP if n % 4 else LIKE)) for n in range(400)]
    rows += [(f"u{n}", "rare", *(LIKE if n % 5 else SKIP)) for n in range(50)]
    live, imported = like_rates(facts_of(rows, imported=False)), like_rates(facts_of(rows))
    assert live["rare"] > 2 * live["common"]
    assert imported["rare"] < imported["common"]


def test_live_feedback_with_no_skips_is_read_as_whole_histories():
    rows = [(f"u{n}", "common" if n % 5 else "rare", *LIKE) for n in range(100)]
    assert like_rates(facts_of(rows, imported=False)) == pytest.approx({"common": 0.8, "rare": 0.2})


def test_live_facts_lift_an_item_that_the_import_never_knew():
    rows = [(f"live-{n}", "new", *(LIKE if n % 4 else SKIP)) for n in range(60)]
    rates = like_rates(pl.concat((camp_facts(), facts_of(rows, imported=False))), ITEMS)
    assert max(rates, key=rates.get) == "new"


def test_recent_users_count_for_more_when_tastes_drift():
    def arrival(n):
        liked = ["old", "both"] if n < 380 or n % 10 == 0 else ["recent", "both"]
        return facts_of([(f"u{n}", item_id, *LIKE) for item_id in liked], time=1e9 + n)

    rates = like_rates(pl.concat(arrival(n) for n in range(600)))
    assert rates["recent"] > 2 * rates["old"]


def test_serving_imports_no_training_library():
    code = "import sys, glowplug.policies; sys.exit(bool({'polars', 'faiss'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
