"""Wires model-refresh together. Of several processes, one leads and the others stand by."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from aiokafka import AIOKafkaProducer
from prometheus_client import Gauge

from glowplug.config.settings import Settings
from glowplug.contracts import wire
from glowplug.contracts.errors import FormatError
from glowplug.contracts.registry import REGISTRY_KEY, Registry
from glowplug.ops.logs import log_as_json
from glowplug.ops.service import listen, run_jobs, serve_health, stop_signal, until_first_ends
from glowplug.storage.store import Store, StoreError
from glowplug.streaming import clients
from glowplug.streaming.control import (
    COMMAND_PREFIX,
    WANTED_PREFIX,
    Reply,
    Wanted,
    decode_registry,
    read_message,
)
from glowplug.streaming.leadership import when_leader
from glowplug.streaming.lease import Lease, lease_producer
from glowplug.streaming.log_reading import reading
from glowplug.streaming.topics import Topics, create_topics, watch_topics
from glowplug_model_refresh.intake import Intake
from glowplug_model_refresh.refresher import Refresher
from glowplug_model_refresh.releases import Releases

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2

LEADER = Gauge("glowplug_model_refresh_leader", "1 in the process that archives and trains.")


def run(settings: Settings) -> None:
    log_as_json("model-refresh", settings.log_level)
    listener = listen("model-refresh", settings)
    store = Store(settings.store)
    topics = create_topics(settings)
    joined = asyncio.Event()
    serve_health(listener, joined.is_set)
    lead = partial(_lead, settings, topics, store)
    run_jobs(
        when_leader(settings, topics.refresh_group, topics.control, lead, joined),
        watch_topics(settings, topics),
        stop_signal(),
    )


async def _lead(settings: Settings, topics: Topics, store: Store) -> None:
    async with (
        clients.started(lease_producer(settings)) as announcer,
        clients.started(clients.async_producer(settings)) as producer,
        reading(settings, topics.outcomes, range(topics.layout.homes)) as outcomes,
        reading(settings, topics.items) as items,
        reading(settings, topics.placements) as placements,
    ):
        lease = Lease(settings, announcer, topics.models, 0)
        await lease.claim()
        registry = await _last_registry(settings, topics)
        releases = Releases(registry, lease, store, settings.kept_models)
        intake = await _patiently(
            partial(Intake, settings, store, topics, outcomes, items, placements, producer)
        )
        await intake.find_place()
        refresher = Refresher(settings, intake, releases)
        with LEADER.track_inprogress():
            await until_first_ends(refresher.work(), _obey(settings, topics, producer, refresher))


async def _patiently(open_intake: Callable[[], Intake]) -> Intake:
    while True:
        try:
            return open_intake()
        except StoreError as error:
            log.error("waiting for the store: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


async def _last_registry(settings: Settings, topics: Topics) -> Registry:
    async with reading(settings, topics.models) as reader:
        latest = {record.key: record.value async for batch in reader.to_end() for record in batch}
    return decode_registry(latest[REGISTRY_KEY]) if REGISTRY_KEY in latest else Registry()


async def _obey(
    settings: Settings, topics: Topics, producer: AIOKafkaProducer, refresher: Refresher
) -> None:
    """A command stands until its key holds a reply, so one that a crash cut short is run again."""

    async def answer(key: bytes, reply: Reply) -> None:
        await producer.send_and_wait(topics.control, wire.encode(reply), key, partition=0)

    async with reading(settings, topics.control) as reader:
        records = [record async for batch in reader.to_end() for record in batch]
        while True:
            for key, value in {record.key: record.value for record in records}.items():
                if key and key.startswith((COMMAND_PREFIX, WANTED_PREFIX)) and value:
                    try:
                        message = read_message(value)
                    except FormatError as error:
                        await answer(key, Reply(message=str(error)))
                        continue
                    if isinstance(message, Wanted):
                        refresher.want(message.policy, message.time)
                    elif not isinstance(message, Reply):
                        await refresher.obey(message, partial(answer, key))
            records = await reader.poll()
