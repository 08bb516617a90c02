"""One partition of a changelogged table, with the commit that makes a batch take effect."""

from collections.abc import Callable
from typing import NamedTuple, Self

import msgspec

from glowplug.config.settings import Settings
from glowplug.contracts.errors import FormatError, require_version
from glowplug.streaming.lease import RESERVED_PREFIX, Lease
from glowplug.streaming.log_reading import reading
from glowplug.streaming.sending import Outgoing

CHECKPOINT_VERSION = 1
_CHECKPOINT_KEY = RESERVED_PREFIX + b"checkpoint"


class Checkpoint(msgspec.Struct, array_like=True):
    """The last record of every commit."""

    input_topic_id: str
    next_offset: int  # The first input record that the table does not reflect.
    newest_timestamp: int  # Of any input record so far, to tell if the input has been replaced.
    sequence: int
    outbox: list[Outgoing]  # What the commit still has to send.

    def pack(self) -> bytes:
        return bytes([CHECKPOINT_VERSION]) + msgspec.msgpack.encode(self)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        require_version("a changelog's checkpoint", data[0], CHECKPOINT_VERSION)
        try:
            return msgspec.msgpack.decode(memoryview(data)[1:], type=cls)
        except msgspec.DecodeError as error:
            raise FormatError(f"a changelog's checkpoint is damaged: {error}") from None


class Commit(NamedTuple):
    records: list[tuple[bytes, bytes | None]]  # For the changelog; the checkpoint is the last.
    outbox: list[Outgoing]


class Table:
    """Rows in memory, whose changes, outputs and input position are committed together."""

    def __init__(
        self, partition: int, lease: Lease, rows: dict[bytes, bytes], checkpoint: Checkpoint
    ):
        self.partition = partition
        self.lease = lease
        self.rows = rows
        self.checkpoint = checkpoint
        self.pending_bytes = 0
        self._changes: dict[bytes, bytes | None] = {}
        # The last commit's position, and whether it had outputs. Recovered ones count as new.
        self._sealed = (checkpoint.next_offset, False)

    @classmethod
    async def recover(
        cls,
        settings: Settings,
        lease: Lease,
        input_topic_id: str,
        on_checkpoint: Callable[[Checkpoint], None] = lambda _: None,
    ) -> Self:
        """Claims the partition first, so that nothing can be written behind the part it reads.

        `on_checkpoint` is shown each commit that has not been compacted away, oldest first.
        """
        await lease.claim()
        rows: dict[bytes, bytes] = {}
        checkpoint = Checkpoint(input_topic_id, 0, 0, 0, [])
        quickly = {"max_partition_fetch_bytes": 2**22, "fetch_max_wait_ms": 50}
        async with reading(settings, lease.topic, [lease.partition], **quickly) as reader:
            async for records in reader.to_end():
                for record in records:
                    if record.key == _CHECKPOINT_KEY and record.value:
                        checkpoint = Checkpoint.unpack(record.value)
                        on_checkpoint(checkpoint)
                    elif record.key and record.value:
                        rows[record.key] = record.value
                    elif record.key:
                        rows.pop(record.key, None)
        if checkpoint.input_topic_id != input_topic_id:  # Recreated, and accepted as such.
            checkpoint.input_topic_id, checkpoint.next_offset = input_topic_id, 0
        return cls(lease.partition, lease, rows, checkpoint)

    def put(self, key: bytes, value: bytes) -> None:
        self.rows[key] = self._changes[key] = value
        self.pending_bytes += len(key) + len(value)

    def delete(self, key: bytes) -> None:
        if self.rows.pop(key, None) is not None:
            self._changes[key] = None
            self.pending_bytes += len(key)

    def send(self, topic: str, partition: int, key: bytes | None, value: bytes) -> None:
        """Queues a record, to be sent once the changes so far are safe."""
        self.checkpoint.outbox.append((topic, partition, key, value))
        self.pending_bytes += len(key or b"") + len(value)

    def seal(self) -> Commit:
        """Takes all that is pending. What changes from here on belongs to the next commit."""
        checkpoint = self.checkpoint
        current = (checkpoint.next_offset, bool(checkpoint.outbox))
        if not self.pending_bytes and current == self._sealed:
            return Commit([], [])
        records = [*self._changes.items(), (_CHECKPOINT_KEY, checkpoint.pack())]
        commit = Commit(records, checkpoint.outbox)
        self._changes, checkpoint.outbox, self.pending_bytes, self._sealed = {}, [], 0, current
        return commit
