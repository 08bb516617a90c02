"""The stored form of the evaluator's rows: a format version, then MessagePack."""

import msgspec

from glowplug.contracts.errors import FormatError, require_version

ROW_VERSION = 1


_PREFIX = bytes([ROW_VERSION])
_encode = msgspec.msgpack.Encoder().encode


def pack(row: msgspec.Struct) -> bytes:
    return _PREFIX + _encode(row)


class RowReader[Row: msgspec.Struct]:
    def __init__(self, row_type: type[Row]) -> None:
        self._decode = msgspec.msgpack.Decoder(row_type).decode

    def __call__(self, data: bytes) -> Row:
        require_version("a row of the evaluator's table", data[0], ROW_VERSION)
        try:
            return self._decode(data[1:])
        except msgspec.DecodeError as error:
            raise FormatError(f"a row of the evaluator's table is damaged: {error}") from None
