"""Keeps the served model and its catalogue in step with the items and models topics."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable
from itertools import batched, islice

from prometheus_client import Counter, Gauge

from glowplug.config.rules import Rules
from glowplug.config.settings import Settings
from glowplug.contracts.errors import FormatError, GlowplugError
from glowplug.contracts.events import Feedback, Request
from glowplug.contracts.items import Item
from glowplug.contracts.registry import REGISTRY_KEY, ModelInfo, Registry
from glowplug.ops.service import until_first_ends
from glowplug.policies import policy_type
from glowplug.policies.model import Model
from glowplug.policies.trained import TrainedModel
from glowplug.step import World, step
from glowplug.storage.store import Store
from glowplug.streaming.catalogue import read_item
from glowplug.streaming.control import decode_registry
from glowplug.streaming.log_reading import Reader, Record, reading
from glowplug.streaming.topics import Topics
from glowplug.users.state import UserState

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
_ITEMS_PAUSE_SECONDS = 0.1  # Lets a stream of changes gather.
_ITEMS_AT_A_STRETCH = 500  # Then requests get their turn.

MODEL_VERSION = Gauge("glowplug_model_version", "The version of the model that is being served.")
MODEL_TRAINED = Gauge(
    "glowplug_model_trained_timestamp_seconds", "When the served model was trained; 0 if none was."
)
LOAD_FAILURES = Counter("glowplug_model_load_failures_total", "Model files that would not load.")


class LiveModel:
    """Items change `model` in place, on the loop. A new model is built in a thread."""

    def __init__(self, settings: Settings, topics: Topics) -> None:
        try:
            for name in settings.policies:
                policy_type(name)
        except ValueError as error:
            raise GlowplugError(f"GLOWPLUG_POLICIES: {error}") from None
        self.model = Model(TrainedModel.empty())
        self.rules: Rules = settings
        self.caught_up = asyncio.Event()
        self._settings = settings
        self._topics = topics
        self._store = Store(settings.store)
        self._registry = Registry()
        self._loaded: ModelInfo | None = None
        self._building = asyncio.Lock()

    @property
    def world(self) -> World:
        return World(self.model, self.rules)

    async def follow(self) -> None:
        """Catches up, then follows both topics for ever."""
        async with (
            reading(self._settings, self._topics.items) as items,
            reading(self._settings, self._topics.models) as models,
        ):
            stand_ins = [Item(item_id="a"), Item(item_id="b")]  # The catalogue may be empty.
            await asyncio.to_thread(_warmed_up, TrainedModel.empty(), stand_ins, 0, self.rules)
            latest = {
                item.item_id: item async for batch in items.to_end() for item in _items(batch)
            }
            await asyncio.to_thread(self.model.put_items, latest.values())
            latest.clear()
            await self._swap_model([record async for batch in models.to_end() for record in batch])
            self.caught_up.set()
            await until_first_ends(self._follow_items(items), self._follow_models(models))

    async def _follow_items(self, reader: Reader) -> None:
        while True:
            for records in batched(await reader.poll(), _ITEMS_AT_A_STRETCH, strict=False):
                async with self._building:
                    self.model.put_items(_items(records))
                await asyncio.sleep(0)
            await asyncio.sleep(_ITEMS_PAUSE_SECONDS)

    async def _follow_models(self, reader: Reader) -> None:
        while True:
            await self._swap_model(await reader.poll(_RETRY_SECONDS))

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
                trained = await asyncio.to_thread(self._store.read_model, info)
                await self._replace(trained, info.version)
            except Exception as error:  # Whatever is wrong with a model, the last good one stays.
                LOAD_FAILURES.inc()
                log.error("cannot load a model: %s", error, extra={"model_version": info.version})
                continue
            self._loaded = info
            MODEL_VERSION.set(info.version)
            MODEL_TRAINED.set(info.trained_at)
            log.info("serving a new model", extra={"model_version": info.version})
            return

    async def _replace(self, trained: TrainedModel, version: int) -> None:
        async with self._building:
            items = self.model.catalogue.items.values()
            self.model = await asyncio.to_thread(_warmed_up, trained, items, version, self.rules)


def _warmed_up(trained: TrainedModel, items: Collection[Item], version: int, rules: Rules) -> Model:
    """Builds the policies and compiles their loops now, so that no request waits for that."""
    model = Model(trained, items, version)
    some_items = islice((item for item in items if not item.deleted), 1)
    likes = [Feedback(user_id="", item_id=item.item_id, type="like") for item in some_items]
    requests = [
        Request(user_id="", policy=name, preview=True) for name in ("popular", *rules.policies)
    ]
    step(UserState(), [*likes, *requests], World(model, rules), time.time())
    return model


def _items(records: Iterable[Record]) -> list[Item]:
    items = []
    for record in records:
        try:
            items.append(read_item(record.key, record.value))
        except FormatError as error:  # model-refresh files the dead letter, so that it is once.
            log.warning("refused an item: %s", error, extra={"offset": record.offset})
    return items
