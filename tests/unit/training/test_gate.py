"""The gate that a new model must pass."""

import polars as pl
import pytest

from glowplug.contracts.reactions import Reaction
from glowplug.datasets.facts import imported_facts
from glowplug.training import gate
from glowplug.training.fitting import train
from tests.support.camps import facts_of
from tests.support.tastes import taste_dataset


@pytest.mark.parametrize("imported", [True, False])
def test_the_gate_stops_a_worse_model_and_passes_an_equal_or_better_one(imported):
    tastes = taste_dataset(users=400)
    facts = imported_facts(tastes)
    is_held_out, replays = gate.hold_out(facts.with_columns(imported=imported))
    assert not {user.user_id for user, _ in replays} & set(facts.filter(~is_held_out)["user_id"])
    sound = facts.filter(~is_held_out)
    scrambled = sound.with_columns(pl.col("item_id").shuffle(seed=0)).unique(["user_id", "item_id"])
    good, also_good, bad = (
        train(rows, tastes.items, policies=["default"]) for rows in (sound, sound[20:], scrambled)
    )
    assert gate.compare(bad, good, tastes.items, replays).is_worse
    assert not gate.compare(also_good, good, tastes.items, replays).is_worse
    assert not gate.compare(good, bad, tastes.items, replays).is_worse


def test_idle_visitors_do_not_crowd_out_the_users_who_can_judge():
    facts = imported_facts(taste_dataset(users=400))
    idle = facts_of(
        [(f"idle-{n}", "jazz-0", Reaction.IGNORED, 0) for n in range(100_000)], imported=False
    )
    judges = [
        {user.user_id for user, _ in gate.hold_out(rows)[1]}
        for rows in (facts, pl.concat([facts, idle]))
    ]
    assert judges[0] == judges[1] != set()


def test_too_few_users_leave_nothing_to_object_with():
    tastes = taste_dataset(users=50)
    assert gate.hold_out(imported_facts(tastes))[1] == []
