"""How far a consumer has come, and whether it has missed anything."""

import logging

from kafka import KafkaAdminClient, TopicPartition
from prometheus_client import Counter

from glowplug.config.settings import Settings
from glowplug.streaming import clients
from glowplug.streaming.log_reading import Record

log = logging.getLogger(__name__)

LOST = Counter(
    "glowplug_expired_records_total", "Input records that Kafka deleted unread.", ["topic"]
)

_LATEST, _EARLIEST = -1, -2


def report_gap(record: Record, expected_offset: int, first_offset: int) -> None:
    """Offsets also jump at transaction markers, so only the log's start tells of a loss."""
    if (lost := min(first_offset, record.offset) - expected_offset) > 0:
        LOST.labels(record.topic).inc(lost)
        details = {"topic": record.topic, "partition": record.partition, "records": lost}
        log.error("Kafka's retention deleted records before they were read", extra=details)


def lag(settings: Settings, group: str, topic: str) -> int:
    """How many of the topic's records the group has yet to apply."""
    with clients.admin(settings) as admin:
        return lag_behind(admin, group, end_offsets(admin, topic))


def end_offsets(admin: KafkaAdminClient, topic: str) -> dict[TopicPartition, int]:
    (described,) = admin.describe_topics([topic])
    partitions = [TopicPartition(topic, one["partition_index"]) for one in described["partitions"]]
    return _offsets(admin, partitions, _LATEST)


def lag_behind(admin: KafkaAdminClient, group: str, ends: dict[TopicPartition, int]) -> int:
    applied = _offsets(admin, list(ends), _EARLIEST)
    for partition, committed in admin.list_group_offsets(group)[group].items():
        applied[partition] = max(applied.get(partition, 0), committed.offset)
    return sum(max(end - applied[partition], 0) for partition, end in ends.items())


def has_members(admin: KafkaAdminClient, group: str) -> bool:
    return bool(admin.describe_groups([group])[group]["members"])


def _offsets(
    admin: KafkaAdminClient, partitions: list[TopicPartition], which: int
) -> dict[TopicPartition, int]:
    found = admin.list_partition_offsets(dict.fromkeys(partitions, which))
    return {partition: at.offset for partition, at in found.items()}
