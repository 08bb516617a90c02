"""Keeps a shelf in step with the items and models topics."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from prometheus_client import Counter, Gauge

from glowplug.config.rules import Rules
from glowplug.config.settings import Settings
from glowplug.contracts.errors import FormatError
from glowplug.contracts.events import Feedback, Request
from glowplug.contracts.items import Item
from glowplug.contracts.registry import REGISTRY_KEY, ModelInfo, Registry
from glowplug.ops.service import until_first_ends
from glowplug.policies.model import Model
from glowplug.ranking.shelf import Shelf
from glowplug.step import World, step
from glowplug.storage.store import Store
from glowplug.streaming.catalogue import read_item
from glowplug.streaming.control import decode_registry
from glowplug.streaming.log_reading import Reader, Record, reading
from glowplug.streaming.topics import Topics
from glowplug.users.state import UserState

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
_RESTOCK_PAUSE_SECONDS = 0.1  # Lets a stream of changes gather, as each restocking copies arrays.

MODEL_VERSION = Gauge("glowplug_model_version", "The version of the model that is being served.")
MODEL_TRAINED = Gauge(
    "glowplug_model_trained_timestamp_seconds", "When the served model was trained; 0 if none was."
)
LOAD_FAILURES = Counter("glowplug_model_load_failures_total", "Model files that would not load.")


class LiveShelf:
    """`shelf` is always whole: a new one is built in a thread, and then swapped in."""

    def __init__(self, settings: Settings, topics: Topics) -> None:
        self.shelf = Shelf(Model.empty(), ())
        self.rules: Rules = settings
        self.caught_up = asyncio.Event()
        self._settings = settings
        self._topics = topics
        self._store = Store(settings.store)
        self._registry = Registry()
        self._loaded: ModelInfo | None = None
        self._building = asyncio.Lock()

    async def follow(self) -> None:
        """Catches up, then follows both topics for ever."""
        async with (
            reading(self._settings, self._topics.items) as items,
            reading(self._settings, self._topics.models) as models,
        ):
            stand_ins = Shelf(Model.empty(), [Item(item_id="a"), Item(item_id="b")])
            await asyncio.to_thread(
                _rehearsed, stand_ins, self.rules
            )  # The catalogue may be empty.
            await self._restock([record async for batch in items.to_end() for record in batch])
            await self._swap_model([record async for batch in models.to_end() for record in batch])
            self.caught_up.set()
            await until_first_ends(self._follow_items(items), self._follow_models(models))

    async def _follow_items(self, reader: Reader) -> None:
        while True:
            await self._restock(await reader.poll())
            await asyncio.sleep(_RESTOCK_PAUSE_SECONDS)

    async def _follow_models(self, reader: Reader) -> None:
        while True:
            await self._swap_model(await reader.poll(_RETRY_SECONDS))

    async def _restock(self, records: list[Record]) -> None:
        if records:
            await self._build(lambda: self.shelf.updated(_items(records)))

    async def _swap_model(self, records: list[Record]) -> None:
        """Serves the announced model, or else the newest older one whose file is sound."""
        for record in records:
            if record.key == REGISTRY_KEY:
                try:
                    self._registry = decode_registry(record.value)
                except FormatError as error:
                    log.error("refused a model announcement: %s", error)
        if records and self._registry.scale and "scale" not in self._settings.model_fields_set:
            self.rules = self._settings.with_scale(self._registry.scale)
        for info in self._registry.usable():
            if info == self._loaded:
                return
            try:
                model = await asyncio.to_thread(self._store.read_model, info)
                await self._build(partial(self._reshelved, model, info.version))
            except Exception as error:  # Whatever is wrong with a model, the last good one stays.
                LOAD_FAILURES.inc()
                log.error("cannot load a model: %s", error, extra={"model_version": info.version})
                continue
            self._loaded = info
            MODEL_VERSION.set(info.version)
            MODEL_TRAINED.set(info.trained_at)
            log.info("serving a new model", extra={"model_version": info.version})
            return

    def _reshelved(self, model: Model, version: int) -> Shelf:
        return Shelf(model, self.shelf.items.values(), version)

    async def _build(self, new_shelf: Callable[[], Shelf]) -> None:
        async with self._building:
            self.shelf = await asyncio.to_thread(lambda: _rehearsed(new_shelf(), self.rules))


def _rehearsed(shelf: Shelf, rules: Rules) -> Shelf:
    """Builds the policies and compiles their loops now, so that no request waits for that."""
    some_items = islice((item for item in shelf.items.values() if not item.deleted), 1)
    likes = [Feedback(user_id="", item_id=item.item_id, type="like") for item in some_items]
    requests = [
        Request(user_id="", policy=name, preview=True) for name in ("popular", *rules.policies)
    ]
    step(UserState(), [*likes, *requests], World(shelf, rules), time.time())
    return shelf


def _items(records: Iterable[Record]) -> list[Item]:
    items = []
    for record in records:
        try:
            items.append(read_item(record.key, record.value))
        except FormatError as error:  # model-refresh files the dead letter, so that it is once.
            log.warning("refused an item: %s", error, extra={"offset": record.offset})
    return items
