"""How far the event log has read the topics, as kept in the store."""

from typing import Literal

import msgspec

from glowplug.contracts import wire
from glowplug.storage.store import Store
from glowplug.streaming.topics import Topics

POSITION_FILE = "archive-position.json"


class Position(msgspec.Struct, kw_only=True):
    """How far the log has read. It is written after the rows, so it is never ahead of them."""

    v: Literal[1, 2] = 2  # Only the number differs. It keeps an older release away from the log.
    outcomes_topic_id: str
    offsets: dict[int, int] = {}
    # Of each partition's records so far, to tell if a power cut has replaced the log's end.
    newest_timestamps: dict[int, int] = {}
    items_offset: int = 0  # Bad items below this have had their dead letters.
    changed_at: float = 0.0


_read_position = wire.RecordReader[Position](Position)


def saved_position(store: Store, topics: Topics) -> Position:
    topic_id = topics.layout.shapes[topics.outcomes].topic_id
    try:
        position = _read_position(store.read(POSITION_FILE))
    except FileNotFoundError:
        return Position(outcomes_topic_id=topic_id)
    if position.outcomes_topic_id != topic_id:  # Another log, whose offsets start again.
        return Position(outcomes_topic_id=topic_id, changed_at=position.changed_at)
    return position


def is_log_of(store: Store, topics: Topics) -> bool:
    try:
        return (
            _read_position(store.read(POSITION_FILE)).outcomes_topic_id
            == topics.layout.shapes[topics.outcomes].topic_id
        )
    except FileNotFoundError:
        return False
