"""JSON records in and out."""

from typing import Any

import msgspec

from glowplug.contracts.errors import FormatError, require_version

RECORD_VERSION = 1


encode = msgspec.json.Encoder().encode


class _Versioned(msgspec.Struct):
    v: int = RECORD_VERSION


class RecordReader[Record]:
    """Decodes and validates one type of record, or raises a FormatError that says what is wrong."""

    def __init__(self, record_type: Any) -> None:
        self._decode = msgspec.json.Decoder(record_type).decode

    def __call__(self, data: bytes | None) -> Record:
        if data is None:
            raise FormatError("the record has no value")
        try:
            record: Record = self._decode(data)
        except (ValueError, RecursionError, OverflowError) as error:
            require_version("the record", _version_of(data), RECORD_VERSION)
            raise FormatError(str(error)) from None
        return record


def _version_of(data: bytes) -> int:
    try:
        return msgspec.json.decode(data, type=_Versioned).v
    except ValueError, RecursionError:
        return RECORD_VERSION
