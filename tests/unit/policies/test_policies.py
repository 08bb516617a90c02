"""One suite that every policy must pass, then what is particular to each."""

import numpy as np
import pytest

from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Reaction
from glowplug.policies import POLICIES
from glowplug.policies.bandits import arms as bandits
from glowplug.policies.base import NO_ARM, Candidates, History, Question
from glowplug.policies.model import Model
from glowplug.policies.trained import TrainedModel
from glowplug.ranking.top import top
from glowplug.signals.query import Query
from glowplug.training.fitting import train
from glowplug.training.model_file import dump, load
from tests.support.camps import CAMPS, ITEMS, camp_facts, facts_of

LEARNERS = ["default", "network", "embedding", "wals", "content"]
REWARDS = {Reaction.LIKE: 1.0, Reaction.CLICK: 1.0, Reaction.HIGH_RATING: 1.0}


@pytest.fixture(scope="module")
def model():
    return Model(train(camp_facts(), ITEMS), ITEMS)


def ask(model, name, history=(), k=5, *, favourites=(), among=None, seed=0, arms=None):
    """The ids of the top k, and the scores. `history` is pairs of an item's id and a reaction."""
    rows = np.array([model.row_of[item_id] for item_id, _ in history], np.intp)
    past = History(
        rows,
        np.array([reaction for _, reaction in history], np.uint8),
        np.array([REWARDS.get(reaction, 0) for _, reaction in history], np.float32),
        np.array(arms or [NO_ARM] * len(rows), np.uint8),
        favourites,
    )
    candidates = Candidates(len(model.item_ids), rows[:0])
    if among:
        candidates = Candidates(0, np.array([model.row_of[item_id] for item_id in among]))
    eligible = ~np.isin(candidates.rows(), rows)
    allowed = np.isin(np.arange(len(model.item_ids)), candidates.rows()[eligible])
    query = Query(rows.astype(np.int32), np.zeros(len(rows)), 0.0, allowed)
    scores = POLICIES[name](model).score(Question(past, candidates, eligible, k, seed, query))
    assert scores.values.shape == (len(candidates),)
    assert np.isfinite(scores.values).all()
    chosen = candidates.rows()[top(scores.values, eligible, k)]
    return [model.item_ids[row] for row in chosen], scores


def camps(item_ids):
    return {item_id.split("-")[0] for item_id in item_ids}


def liking(camp, count=3, reaction=Reaction.LIKE):
    return [(f"{camp}-{n}", reaction) for n in range(count)]


@pytest.fixture(scope="module")
def odd_models():
    three = [Item(item_id=name) for name in "abc"]
    square = [(user, item) for user in "xyz" for item in "abc"]
    tables = [
        facts_of([]),
        facts_of([(*pair, Reaction.LIKE, 1.0) for pair in square]),
        facts_of([(*pair, Reaction.SKIP, 0.0) for pair in square], imported=False),
        facts_of([(*pair, Reaction.LOW_RATING, 0.4) for pair in square[:1]]),
        facts_of(
            [(*pair, 2 * (n % 2), n % 2) for n, pair in enumerate(square)], imported=False
        ),  # Clicks and silence.
    ]
    return [
        Model(TrainedModel.empty(), three),
        Model(train(facts_of([]), []), three),
        Model(train(tables[1], three, policies=["popular"]), three),
        *(Model(train(facts, three), three) for facts in tables),
    ]


@pytest.mark.parametrize("name", POLICIES)
class TestEveryPolicy:
    def test_gives_k_distinct_items_that_are_not_in_the_history(self, model, name):
        history = [(f"jazz-{reaction}", reaction) for reaction in Reaction]
        chosen, _ = ask(model, name, history, k=30)
        assert len(set(chosen) - dict(history).keys()) == 30

    def test_can_give_every_item_that_is_left(self, model, name):
        chosen, _ = ask(model, name, liking("jazz"), k=len(ITEMS) - 3)
        assert len(set(chosen)) == len(ITEMS) - 3

    def test_scores_only_the_candidates_that_it_is_given(self, model, name):
        among = ["folk-9", "jazz-0", "punk-4"]
        assert set(ask(model, name, liking("jazz"), k=2, among=among)[0]) == {"folk-9", "punk-4"}

    def test_repeats_itself_for_a_seed_whatever_the_caller_did_to_its_scores(self, model, name):
        first, scores = ask(model, name, liking("folk"), seed=7)
        scores.values[:] = 0
        assert ask(model, name, liking("folk"), seed=7)[0] == first

    def test_answers_alike_from_a_saved_model_and_one_trained_for_it_alone(self, model, name):
        alone = Model(load(dump(train(camp_facts(), ITEMS, policies=[name]))), ITEMS)
        assert ask(alone, name, liking("punk"))[0] == ask(model, name, liking("punk"))[0]

    def test_answers_from_models_that_had_next_to_nothing_to_learn_from(self, odd_models, name):
        POLICIES[name](Model(TrainedModel.empty()))
        for odd in odd_models:
            assert sorted(ask(odd, name, k=3, favourites=("unheard of",))[0]) == ["a", "b", "c"]
            assert sorted(ask(odd, name, [("a", Reaction.LIKE)], k=2)[0]) == ["b", "c"]

    def test_reads_and_scores_items_added_since_training(self, model, name):
        new = [Item(item_id="new", categories=("jazz", "new")), Item(item_id="bare")]
        grown = Model(model.trained, ITEMS)
        grown.put_items(new)
        assert ask(grown, name, [("new", Reaction.LIKE)], k=1, among=["bare"])[0] == ["bare"]

    def test_names_each_arm_that_it_reports(self, model, name):
        chosen, scores = ask(model, name, liking("jazz"))
        names = POLICIES[name](model).arm_names
        assert (scores.arms is None) == (not names)
        if names:
            assert scores.arms[[model.row_of[item_id] for item_id in chosen]].max() < len(names)


@pytest.mark.parametrize("name", sorted(POLICIES.keys() - {"random"}))
def test_a_new_item_does_not_outrank_proven_ones(model, name):
    grown = Model(model.trained, [*ITEMS, Item(item_id="new", categories=("jazz",))])
    assert "new" not in ask(grown, name, k=3)[0]


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("camp", ["jazz", "punk"])
def test_three_likes_lead_to_more_of_the_same(model, name, camp):
    assert camps(ask(model, name, liking(camp), k=3)[0]) == {camp}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_favourite_category_steers_the_very_first_list(model, name):
    assert camps(ask(model, name, k=3, favourites=("punk",))[0]) == {"punk"}


def test_reactions_outweigh_a_favourite_category(model):
    history = liking("punk", 5, Reaction.SKIP) + liking("jazz", 5)
    assert camps(ask(model, "default", history, k=3, favourites=("punk",))[0]) == {"jazz"}


def test_silence_counts_against_an_items_kind_but_less_than_a_skip(model):
    row = model.row_of["jazz-5"]
    skipped, ignored, untouched = (
        ask(model, "default", history)[1].values[row]
        for history in (liking("jazz", 3, Reaction.SKIP), liking("jazz", 3, Reaction.IGNORED), [])
    )
    assert skipped < ignored < untouched


def test_dislikes_push_away_when_training_saw_only_likes():
    facts = camp_facts()
    model = Model(train(facts.filter(facts["reaction"] == Reaction.HIGH_RATING), ITEMS), ITEMS)
    assert "jazz" not in camps(ask(model, "default", liking("jazz", 3, Reaction.DISLIKE))[0])


def test_the_default_explores_a_bare_catalogue_and_says_so(model):
    bare = Model(train(facts_of([]), ITEMS), ITEMS)
    firsts = {ask(bare, "default", k=1, seed=seed)[0][0] for seed in range(30)}
    assert len(firsts) > 15
    (chosen,), scores = ask(bare, "default", k=1)
    assert scores.exploring[bare.row_of[chosen]]
    assert ask(model, "default")[1].exploring is None


def test_the_default_follows_categories_before_any_training():
    bare = Model(TrainedModel.empty(), ITEMS)
    history = (
        liking("folk", 5) + liking("jazz", 5, Reaction.SKIP) + liking("punk", 5, Reaction.SKIP)
    )
    assert camps(ask(bare, "default", history, k=3)[0]) == {"folk"}


@pytest.mark.parametrize("name", ["epsilon-greedy", "ucb1", "thompson"])
def test_a_cluster_bandit_settles_on_the_users_own_cluster(model, name):
    likes = 0
    for camp in CAMPS:  # There are four clusters, so one camp has two.
        history = []
        for turn in range(12):
            (item_id,), _ = ask(model, name, history, k=1, seed=turn)
            history.append((item_id, Reaction.LIKE if camp in item_id else Reaction.DISLIKE))
        likes += sum(reaction is Reaction.LIKE for _, reaction in history)
    assert likes >= 18  # Half, where chance gives a third.


def test_meta_favours_the_policy_whose_offers_were_liked(model):
    history = liking("jazz", 9) + liking("folk", 18, Reaction.SKIP)
    chosen, scores = ask(model, "meta", history, k=10, arms=[2] * 9 + [0, 1, 3] * 6)
    assert {scores.arms[model.row_of[item_id]] for item_id in chosen} == {2}


def test_a_ucb1_bound_rises_while_other_arms_are_pulled():
    def bound(other_pulls):
        tally = [bandits.Arm(5, 3.0), bandits.Arm(other_pulls, 0.0)]
        return bandits.upper_bounds(tally)[0]

    assert (bound(5), bound(1005)) == pytest.approx((1.5597, 2.2635), abs=1e-4)


def test_epsilon_greedy_pulls_at_random_one_time_in_ten():
    tally, rng = [bandits.Arm(1, 0.0), bandits.Arm(1, 1.0)], np.random.default_rng(0)
    worse = [bandits.epsilon_greedy(tally, rng) for _ in range(4000)].count(0)
    assert worse / 4000 == pytest.approx(0.05, abs=0.012)
