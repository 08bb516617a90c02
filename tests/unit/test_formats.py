"""What any release has stored opens whole, and what a later release stores is refused clearly."""

import json
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest

from docs.schemas.generate import RECORD_TYPES
from glowplug import Recommender
from glowplug.contracts import wire
from glowplug.contracts.errors import FormatError, NewerVersionError
from glowplug.contracts.reactions import Reaction
from glowplug.policies import POLICIES
from glowplug.step import step
from glowplug.storage.store import Store
from glowplug.streaming.table import Checkpoint
from glowplug.streaming.topics import Layout
from glowplug.users.state import UserState
from glowplug_evaluator.rows import RowReader
from glowplug_evaluator.scorecard import Scorecard
from glowplug_model_refresh.archive import Archive
from glowplug_model_refresh.intake import Position
from tests.samples.write import NOW, STORY

RELEASES = sorted((Path(__file__).parents[1] / "samples").glob("v*"))
RECORDS = RECORD_TYPES | {"layout": Layout, "archive-position": Position}
PACKED = {
    "state.bin": UserState.unpack,
    "checkpoint.bin": Checkpoint.unpack,
    "scorecard.bin": RowReader(Scorecard),
}
REACTIONS = {"jazz-0": Reaction.HIGH_RATING, "folk-0": Reaction.IGNORED, "soul-0": Reaction.CLICK}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def samples(request):
    return request.param


def test_a_state_opens_with_its_facts_its_event_ids_and_its_last_list(samples):
    state = UserState.unpack((samples / "state.bin").read_bytes())
    assert {item_id: state.fact(item_id).reaction for item_id in REACTIONS} == REACTIONS
    assert (state.fact("jazz-0").value, state.favourites, state.turns) == (4.5, ("folk",), 4)
    assert list(state.waiting) == ["soul-1"]
    world = Recommender.load(samples / "recommender.zip").world
    after, (repeated,) = step(state, STORY[-2:], world, NOW)
    assert after is state
    assert sorted(item.item_id for item in repeated.items) == ["soul-0", "soul-1"]


def test_the_changelogs_other_rows_open(samples):
    checkpoint = Checkpoint.unpack((samples / "checkpoint.bin").read_bytes())
    assert checkpoint == Checkpoint("id", 7, 8, 9, [("t", 1, b"k", b"v")])
    card = RowReader(Scorecard)((samples / "scorecard.bin").read_bytes())
    assert (card.impressions, card.recent[0].reward, card.trials[0].policy) == (3, 1, "default")


def test_an_archive_opens(samples):
    facts = Archive(Store(str(samples))).facts()
    assert dict(facts.select("item_id", "reaction").rows()) == REACTIONS


def test_a_saved_recommender_and_its_model_serve_under_every_policy(samples):
    recommender = Recommender.load(samples / "recommender.zip")
    for policy in POLICIES:
        assert len(recommender.recommend("ada", 20, policy=policy, preview=True).items) == 11
    assert recommender.recommend("ada", 1).items[0].item_id.startswith("jazz")


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_opens_and_loses_no_field(samples, name):
    for line in (samples / f"{name}.jsonl").read_bytes().splitlines():
        reopened = wire.encode(wire.RecordReader(RECORDS[name])(line))
        assert json.loads(line).items() <= json.loads(reopened).items()


@pytest.mark.parametrize("name", RECORDS)
def test_a_newer_record_is_refused(name):
    with pytest.raises(NewerVersionError, match="version 99"):
        wire.RecordReader(RECORDS[name])(b'{"v": 99, "something": "new"}')


@pytest.mark.parametrize("name", PACKED)
def test_a_newer_or_cut_row_is_refused(name):
    packed = (RELEASES[-1] / name).read_bytes()
    with pytest.raises(NewerVersionError, match="version 99"):
        PACKED[name](bytes([99]) + packed[1:])
    with pytest.raises(FormatError, match="damaged"):
        PACKED[name](packed[:-3])


def test_a_newer_archive_or_saved_recommender_is_refused(tmp_path):
    (segment,) = shutil.copytree(RELEASES[-1] / "archive", tmp_path / "archive").iterdir()
    pl.read_parquet(segment.read_bytes()).write_parquet(
        segment, metadata={"glowplug.archive.version": "99"}
    )
    with pytest.raises(NewerVersionError, match="version 99"):
        Archive(Store(str(tmp_path))).facts()
    with zipfile.ZipFile(tmp_path / "saved", "w") as file:
        file.writestr("version", "99")
    with pytest.raises(NewerVersionError, match="version 99"):
        Recommender.load(tmp_path / "saved")
