"""The catalogue's entries."""

from typing import Annotated

import msgspec
from msgspec import Meta

from glowplug.contracts import limits
from glowplug.contracts.fields import Categories, Id


class ItemDetails(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """What an app says about an item."""

    title: Annotated[str, Meta(max_length=limits.TITLE_LENGTH)] = ""
    categories: Categories = ()
    year: Annotated[int, Meta(ge=0, le=9999)] | None = None


class NamedItem(ItemDetails, kw_only=True):
    """An item's details with its id."""

    item_id: Id

    def __post_init__(self) -> None:
        self.item_id = str(self.item_id)


class Item(NamedItem, kw_only=True):
    """A record of the items topic. A deleted item stays there, so no import can revive it."""

    v: int = 1
    added_at: Annotated[float, Meta(description="When it was new; 0 for imported items.")] = 0.0
    deleted: bool = False
