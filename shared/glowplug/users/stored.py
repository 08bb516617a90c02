"""A user's state as bytes, and what is left of it after an erasure."""

import struct
from hashlib import sha256
from itertools import count

import lz4.block
import msgspec

from glowplug.contracts.errors import FormatError, require_version
from glowplug.users import state_v1
from glowplug.users.state import UserState

STATE_VERSION = 2
TOMBSTONE_PREFIX = b"\xfe"  # No UTF-8 text, and so no user id, starts with this.

# The version, and the second at which the last list was served (0 once it has timed out).
_HEADER = struct.Struct("<BI")
_STORED_TYPES = (list[str], *(field.type for field in msgspec.structs.fields(UserState)[1:]))
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple.__class_getitem__(_STORED_TYPES)).decode


def pack(state: UserState) -> bytes:
    fields = (list(state.slots), *msgspec.structs.astuple(state)[1:])
    body: bytes = lz4.block.compress(_encode(fields))
    return _HEADER.pack(STATE_VERSION, int(state.served_at) + 1 if state.served_at else 0) + body


def unpack(data: bytes) -> UserState:
    version, _ = _header(data)
    try:
        body = lz4.block.decompress(data[_HEADER.size :])
        if version == 1:
            return state_v1.read(body)
        item_ids, *fields = _decode(body)
    except (lz4.block.LZ4BlockError, ValueError) as error:
        raise FormatError(f"a user's state is damaged: {error}") from None
    return UserState(dict(zip(item_ids, count())), *fields)


def last_served(packed_state: bytes) -> int:
    """When the user's last list was served, or 0 if it has timed out. Reads only the header."""
    return _header(packed_state)[1]


def tombstone_key(user_id: str) -> bytes:
    """An erased user is known only by a hash."""
    return TOMBSTONE_PREFIX + sha256(user_id.encode()).digest()


def tombstone_of(erased: UserState) -> bytes:
    """When it was, in milliseconds, and the hashes of the events that must not come back."""
    return b"%d:%b" % (round(erased.erased_at * 1000), erased.spent_ids)


def restore(state: UserState | None, tombstone: bytes | None) -> UserState:
    """A user's state, given what is stored under their id and under its hash."""
    if tombstone is None:
        return state or UserState()
    milliseconds, _, spent_ids = tombstone.partition(b":")
    state = state or UserState(spent_ids=spent_ids)
    return msgspec.structs.replace(state, erased_at=int(milliseconds) / 1000)


def _header(data: bytes) -> tuple[int, int]:
    if data[0] != 1:
        require_version("a user's state", data[0], STATE_VERSION)
    version, served_at = _HEADER.unpack_from(data)
    return version, served_at
