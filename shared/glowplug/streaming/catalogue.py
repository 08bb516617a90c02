"""Reads the items topic."""

from glowplug.contracts.errors import FormatError, require_version
from glowplug.contracts.items import Item
from glowplug.contracts.wire import RECORD_VERSION, RecordReader

_read_item = RecordReader[Item](Item)


def read_item(key: bytes | None, value: bytes | None) -> Item:
    """A record with no value is a deletion. Raises FormatError for a bad record."""
    item_id = (key or b"").decode(errors="replace")
    if value is None:
        return Item(item_id=item_id, deleted=True)
    item = _read_item(value)
    require_version("the record", item.v, RECORD_VERSION)
    if item.item_id != item_id:
        raise FormatError("the record's key must be its `item_id`")
    return item
