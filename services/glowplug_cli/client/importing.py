"""Sends a data set to Glowplug, and waits until a model trained on it is served."""

from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter

from msgspec.structs import replace
from rich.progress import Progress

from glowplug.config.settings import Settings
from glowplug.contracts import wire
from glowplug.contracts.errors import FormatError, GlowplugError
from glowplug.contracts.items import Item, ItemDetails
from glowplug.contracts.reactions import Scale
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.imports import import_events
from glowplug.datasets.table import note
from glowplug.streaming.catalogue import read_item
from glowplug.streaming.control import Retrain, read_registry
from glowplug.streaming.log_reading import read_all
from glowplug.streaming.topics import open_topics
from glowplug_cli.client.session import Session

_details = attrgetter(*ItemDetails.__struct_fields__)
_NO_DETAILS = _details(ItemDetails())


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
    session: Session, dataset: Dataset, bars: Progress, update_items: bool = False
) -> str:
    """Says which model is now served, or raises why none is."""
    send_dataset(session, dataset, bars, update_items)
    bars.add_task("Training", total=None)
    has_ratings = dataset.feedback["value"].is_not_null().any()
    return session.change_model(Retrain(scale=dataset.scale if has_ratings else None))


def send_dataset(
    session: Session, dataset: Dataset, bars: Progress, update_items: bool = False
) -> None:
    """Returns once the workers have applied all of it."""
    _stock(session, dataset.items, update_items)
    sending = bars.add_task("Sending", total=dataset.feedback.height)
    for batch in import_events(dataset):
        session.tell(batch)
        bars.advance(sending, len(batch.rows))
    session.confirm()
    session.await_workers(bars)


def catalogue(session: Session) -> dict[str, Item]:
    known: dict[str, Item] = {}
    for record in read_all(session.settings, session.topics.items):
        with suppress(FormatError):
            item = read_item(record.key, record.value)
            known[item.item_id] = item
    return known


def _stock(session: Session, items: Iterable[Item], update: bool) -> None:
    """Creates missing entries and fills in bare ones. It never revives an item or blanks one."""
    known, left = catalogue(session), 0
    for item in items:
        if present := known.get(item.item_id):
            if present.deleted or _details(item) in (_NO_DETAILS, _details(present)):
                continue
            if _details(present) != _NO_DETAILS and not update:
                left += 1
                continue
            item = replace(item, added_at=present.added_at)
        session.send(session.topics.items, 0, item.item_id.encode(), wire.encode(item))
    session.confirm()
    if left:
        note(f"items left as the catalogue has them: {left:,}; --update-items replaces them")
