"""The catalogue's entries."""

from typing import Annotated

import msgspec
from msgspec import Meta

from glowplug.contracts import limits
from glowplug.contracts.fields import Attributes, Categories, Id, Timestamp, epoch_seconds


class ItemDetails(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """What an app says about an item."""

    title: Annotated[str, Meta(max_length=limits.TITLE_LENGTH)] = ""
    categories: Categories = ()
    year: Annotated[int, Meta(ge=0, le=9999)] | None = None
    description: Annotated[str, Meta(max_length=limits.DESCRIPTION_LENGTH)] = ""
    attributes: Attributes = {}
    available: bool = True
    published_at: Timestamp | None = None
    expires_at: Timestamp | None = None

    def __post_init__(self) -> None:
        if self.published_at is not None:
            self.published_at = epoch_seconds(self.published_at)
        if self.expires_at is not None:
            self.expires_at = epoch_seconds(self.expires_at)


class NamedItem(ItemDetails, kw_only=True):
    """An item's details with its id."""

    item_id: Id

    def __post_init__(self) -> None:
        super().__post_init__()
        self.item_id = str(self.item_id)


class Item(NamedItem, kw_only=True):
    """A record of the items topic. A deleted item stays there, so no import can revive it."""

    v: int = 1
    added_at: Annotated[float, Meta(description="When it was new; 0 for imported items.")] = 0.0
    deleted: bool = False
