"""The records of the dead-letter topic."""

from typing import Literal, Self

import msgspec
from prometheus_client import Counter

from glowplug.contracts import limits
from glowplug.streaming.log_reading import Record

_REASON_LENGTH = 1_000

DEAD_LETTERS = Counter("glowplug_dead_letters_total", "Records that were refused.")


class DeadLetter(msgspec.Struct, kw_only=True):
    """A record that was refused. Bytes that are not UTF-8 are written as \\xNN."""

    v: Literal[1] = 1
    time: float
    reason: str
    topic: str
    partition: int
    offset: int
    key: str | None
    value: str | None

    @classmethod
    def of(cls, record: Record, reason: str, now: float) -> Self:
        return cls(
            time=now,
            reason=reason[:_REASON_LENGTH],
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            key=_text(record.key, 4 * limits.ID_LENGTH),
            value=_text(record.value, limits.RECORD_BYTES),
        )


def _text(data: bytes | None, most_bytes: int) -> str | None:
    return None if data is None else data[:most_bytes].decode(errors="backslashreplace")
