"""Elects one of several processes, by letting a consumer group share out a single partition."""

import asyncio
from collections.abc import Callable

from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from glowplug.config.settings import Settings
from glowplug.ops.service import Job, until_first_ends
from glowplug.streaming import clients

_CHECK_SECONDS = 0.25


async def when_leader(
    settings: Settings, group: str, topic: str, lead: Callable[[], Job], joined: asyncio.Event
) -> None:
    """Runs `lead` whenever this process is the chosen one, and cancels it when it is not."""
    options = clients.group_options(settings, group)
    options["partition_assignment_strategy"] = [StickyPartitionAssignor]
    async with clients.started(clients.async_consumer(settings, **options)) as consumer:
        consumer.subscribe([topic])

        async def until_chosen(wanted: bool) -> None:
            while any(source.partition == 0 for source in consumer.assignment()) != wanted:
                consumer.pause(*consumer.assignment())  # It is the assignment that matters.
                await consumer.getmany(timeout_ms=_CHECK_SECONDS * 1000)  # Raises group errors.

        joined.set()
        while True:
            await until_chosen(True)
            await until_first_ends(lead(), until_chosen(False))
