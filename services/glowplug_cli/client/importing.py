"""Sends a data set to Glowplug, and waits until a model trained on it is served."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from rich.progress import Progress

from glowplug.config.settings import Settings
from glowplug.contracts import wire
from glowplug.contracts.errors import FormatError, GlowplugError
from glowplug.contracts.items import Item, Patch
from glowplug.contracts.reactions import Scale
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.imports import import_events
from glowplug.datasets.item_changes import import_changes
from glowplug.datasets.table import note
from glowplug.datasets.types import Meanings
from glowplug.streaming.catalogue import item_after, key_of
from glowplug.streaming.control import Retrain, read_registry
from glowplug.streaming.log_reading import read_all
from glowplug.streaming.topics import open_topics
from glowplug_cli.client.receipts import receipts
from glowplug_cli.client.session import Session


def deployed_scale(settings: Settings, *, required: bool = True) -> Scale | None:
    """The scale that live ratings are on, once a setting, an import or a rating has settled it."""
    if "scale" in settings.model_fields_set:
        return settings.rating_scale
    try:
        return read_registry(settings, open_topics(settings)).scale
    except GlowplugError:
        if required:
            raise
        note("no deployment answered, so the ratings are not checked against its scale")
        return None


def import_dataset(
    session: Session,
    dataset: Dataset,
    bars: Progress,
    update_items: bool = False,
    policies: Sequence[str] = (),
) -> str:
    """Says what was left out and which model is now served, or raises why none is."""
    left_out = send_dataset(session, dataset, bars, update_items)
    bars.add_task("Training", total=None)
    rating_types = Meanings(event_types=dataset.event_types).types_with("rating")
    scale = dataset.scale if dataset.feedback["type"].is_in(rating_types).any() else None
    served = session.change_model(Retrain(scale=scale, policies=tuple(policies)))
    return "; ".join([*(f"{count:,} rows {why}" for why, count in left_out.items()), served])


def send_dataset(
    session: Session, dataset: Dataset, bars: Progress, update_items: bool = False
) -> Counter[str]:
    """Returns once the workers have applied all of it. Counts the rows left out, by cause."""
    changes = import_changes(dataset, catalogue(session), update_items)
    send_items(session, changes.records)
    if left := changes.counts["left"]:
        note(f"items left as the catalogue has them: {left:,}; --update-items replaces them")
    sending = bars.add_task("Sending", total=dataset.feedback.height)
    with receipts(session.settings, session.topics) as inbox:
        for batch in import_events(dataset):
            batch.request_id, batch.reply_partition = inbox.request_id, inbox.partition
            session.tell(batch)
            bars.advance(sending, len(batch.rows))
        session.confirm()
        session.await_workers(bars)
        return inbox.left_out()


def catalogue(session: Session) -> dict[str, Item]:
    known: dict[str, Item] = {}
    for record in read_all(session.settings, session.topics.items):
        with suppress(FormatError):
            if item := item_after(record.key, record.value, known):
                known[item.item_id] = item
    return known


def send_items(session: Session, changes: Iterable[Item | Patch]) -> None:
    for change in changes:
        session.send(session.topics.items, 0, key_of(change), wire.encode(change))
    session.confirm()
