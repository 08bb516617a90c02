"""What is kept for each user: facts, not posteriors, so that a new model needs no migration."""

import struct
from hashlib import blake2b
from itertools import count
from typing import Any, NamedTuple, Self, get_args

import lz4.block
import msgspec
import numpy as np
from numpy.typing import NDArray

from glowplug.contracts import limits
from glowplug.contracts.errors import FormatError, require_version
from glowplug.contracts.outcomes import Source
from glowplug.contracts.reactions import STRENGTH

STATE_VERSION = 1
NO_ARM = 255
SOURCES: tuple[Source, ...] = get_args(Source)

_REMEMBERED_EVENT_IDS = 2 * limits.BATCH_LENGTH
_EVENT_HASH_BYTES = 8
_ITEM_ID_BYTES = 500_000


class Fact(NamedTuple):
    """What stands between one user and one item."""

    reaction: int = 0
    source: int = 0  # An index into SOURCES.
    value: float = 0.0
    reward: float = 0.0
    time: float = 0.0
    # The last showing, if any: turns count from 1.
    first_turn: int = 0
    position: int = 0
    policy: int = 0  # An index into `UserState.policies`.
    arm: int = NO_ARM
    assigned: bool = False
    model_version: int = 0
    credit: float = 0.0


_FACT_CODES = "BBffdIBBB?If"
_FACT = struct.Struct("<" + _FACT_CODES)
_FACT_DTYPE = np.dtype([(n, "<" + code) for n, code in zip(Fact._fields, _FACT_CODES, strict=True)])
_POSITION_AT, _ARM_AT = (
    struct.calcsize("<" + _FACT_CODES[: Fact._fields.index(name)]) for name in ("position", "arm")
)
_POSITIONS = bytearray(range(limits.SLATE_SIZE))
_REACTION_FIELDS = Fact._fields.index("time")

# The version, and the second at which the last list was served (0 once it has gone stale).
_HEADER = struct.Struct("<BI")


class Slate(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A list that was served, kept for a while so that it can be repeated or retracted."""

    request_id: str | None
    deadline: float | None
    time: float
    policy: str
    assigned: bool
    model_version: int
    first_turn: int
    # Packed, because few are ever read again; empty if the request had no id to repeat it by.
    picks: bytes
    overwritten: dict[str, Fact]  # Clicks and skips that it showed again, for a retraction.


class UserState(msgspec.Struct, array_like=True, gc=False):
    """Only `step` changes a state, and only its own copy."""

    index: dict[str, int] = {}  # Item id to its place in `packed_facts`.
    packed_facts: bytearray = bytearray()
    policies: tuple[str, ...] = ()
    slates: tuple[Slate, ...] = ()  # Oldest first.
    waiting: dict[str, int] = {}  # Positions in the last slate that have had no reaction yet.
    turns: int = 0
    feedback_count: int = 0
    event_hashes: bytes = b""
    favourites: tuple[str, ...] = ()
    source: Source = "live"

    def copy(self) -> Self:
        copy = msgspec.structs.replace(self)
        copy.index = self.index.copy()
        copy.packed_facts = self.packed_facts.copy()
        copy.waiting = self.waiting.copy()
        return copy

    def fact(self, item_id: str) -> Fact | None:
        place = self.index.get(item_id)
        if place is None:
            return None
        return tuple.__new__(Fact, _FACT.unpack_from(self.packed_facts, place * _FACT.size))

    def columns(self) -> NDArray[np.void]:
        """Every fact, in the order of `index`, as a structured array with the fields of `Fact`."""
        return np.frombuffer(self.packed_facts.copy(), _FACT_DTYPE)

    def put(self, item_id: str, fact: tuple[Any, ...]) -> None:
        """Stores a `Fact`, or a plain tuple of its fields, which is quicker to make."""
        place = self.index.get(item_id)
        if place is None:
            self.index[item_id] = len(self.index)
            self.packed_facts += _FACT.pack(*fact)
        else:
            _FACT.pack_into(self.packed_facts, place * _FACT.size, *fact)

    def put_shown(self, item_ids: list[str], arms: bytearray, shown: Fact) -> None:
        """Stores `shown` for each item, at its position. An earlier reaction is kept."""
        packed = bytearray(_FACT.pack(*shown)) * len(item_ids)
        packed[_POSITION_AT :: _FACT.size] = _POSITIONS[: len(item_ids)]
        packed[_ARM_AT :: _FACT.size] = arms
        if self.index.keys().isdisjoint(item_ids):
            self.index.update(zip(item_ids, count(len(self.index))))
            self.packed_facts += packed
            return
        for item_id, fields in zip(item_ids, _FACT.iter_unpack(packed), strict=True):
            known = self.fact(item_id) or fields
            self.put(item_id, (*known[:_REACTION_FIELDS], *fields[_REACTION_FIELDS:]))

    def forget(self, item_ids: set[str]) -> None:
        kept = {item_id: place for item_id, place in self.index.items() if item_id not in item_ids}
        self.packed_facts = bytearray(self.columns()[list(kept.values())].tobytes())
        self.index = dict(zip(kept, count()))

    def trim(self) -> None:
        """Past the limit, forgets the weakest and oldest facts, a tenth at a time."""
        while self._is_too_long():
            facts, item_ids = self.columns(), list(self.index)
            order = np.lexsort((facts["time"], np.take(STRENGTH, facts["reaction"])))
            self.forget({item_ids[place] for place in order[: len(order) // 10]})

    def _is_too_long(self) -> bool:
        if len(self.index) * 4 * limits.ID_LENGTH <= _ITEM_ID_BYTES:
            return False
        id_bytes = len("".join(self.index).encode())
        return len(self.index) > limits.HISTORY_LENGTH or id_bytes > _ITEM_ID_BYTES

    def has_seen(self, event_id: str) -> bool:
        return _event_hash(event_id) in self.event_hashes

    def remember(self, event_id: str) -> None:
        hashes = self.event_hashes + _event_hash(event_id)
        self.event_hashes = hashes[-_REMEMBERED_EVENT_IDS * _EVENT_HASH_BYTES :]

    def pack(self) -> bytes:
        fields = (list(self.index), *msgspec.structs.astuple(self)[1:])
        served_at = int(self.slates[-1].time) + 1 if self.slates else 0
        body: bytes = lz4.block.compress(_encode(fields))
        return _HEADER.pack(STATE_VERSION, served_at) + body

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        require_version("a user's state", data[0], STATE_VERSION)
        try:
            item_ids, *fields = _decode(lz4.block.decompress(data[_HEADER.size :]))
        except (lz4.block.LZ4BlockError, ValueError) as error:
            raise FormatError(f"a user's state is damaged: {error}") from None
        return cls(dict(zip(item_ids, count())), *fields)


def last_served(packed_state: bytes) -> int:
    """When the user's last list was served, or 0 if it has gone stale. Reads only the header."""
    require_version("a user's state", packed_state[0], STATE_VERSION)
    served_at: int = _HEADER.unpack_from(packed_state)[1]
    return served_at


def _event_hash(event_id: str) -> bytes:
    return blake2b(event_id.encode(), digest_size=_EVENT_HASH_BYTES).digest()


_STORED_TYPES = (list[str], *(field.type for field in msgspec.structs.fields(UserState)[1:]))
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple.__class_getitem__(_STORED_TYPES)).decode
