"""The catalogue's entries."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import asdict

from glowplug.contracts import limits
from glowplug.contracts.fields import (
    Attributes,
    AttributeValue,
    Categories,
    Id,
    Name,
    Timestamp,
    epoch_seconds,
)

_Title = Annotated[str, Meta(max_length=limits.TITLE_LENGTH)]
_Year = Annotated[int, Meta(ge=0, le=9999)]
_Description = Annotated[str, Meta(max_length=limits.DESCRIPTION_LENGTH)]


class ItemDetails(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """What an app says about an item."""

    title: _Title = ""
    categories: Categories = ()
    year: _Year | None = None
    description: _Description = ""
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
    retired: Annotated[bool, Meta(description="A sync made it unavailable.")] = False


class ListedItem(NamedItem, kw_only=True):
    """An item as it is read back, with every field."""


class ItemPage(msgspec.Struct):
    """Items in order of id. `next` is the `after` of the next page, if there is one."""

    items: list[ListedItem]
    next: str | None


class PatchBody(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """The fields to change. An attribute that is null is removed, and the others stay."""

    title: _Title | UnsetType = UNSET
    categories: Categories | UnsetType = UNSET
    year: _Year | UnsetType | None = UNSET
    description: _Description | UnsetType = UNSET
    attributes: Annotated[
        dict[Name, AttributeValue | None], Meta(max_length=limits.ATTRIBUTES)
    ] = {}
    available: bool | UnsetType = UNSET
    published_at: Timestamp | UnsetType | None = UNSET
    expires_at: Timestamp | UnsetType | None = UNSET

    def fields(self) -> dict[str, Any]:
        """Those that it sets, other than attributes."""
        named = ((name, getattr(self, name)) for name in PatchBody.__struct_fields__)
        return {name: value for name, value in named if value is not UNSET and name != "attributes"}


class NamedPatch(PatchBody, kw_only=True):
    """A patch with its item's id."""

    item_id: Id

    def __post_init__(self) -> None:
        self.item_id = str(self.item_id)


class Patch(NamedPatch, kw_only=True):
    """A record of the items topic that changes part of an item."""

    v: int = 1
    retired: bool = False  # It goes with `available`.

    def applied_to(self, item: Item) -> Item:
        """Raises ValueError if the item would have too many attributes."""
        merged = item.attributes | self.attributes
        attributes = {name: value for name, value in merged.items() if value is not None}
        if len(attributes) > limits.ATTRIBUTES:
            raise ValueError(f"`attributes` would give the item more than {limits.ATTRIBUTES}")
        retired = item.retired if self.available is UNSET else self.retired
        fields = asdict(item) | self.fields()
        fields.update(attributes=attributes, retired=retired)
        return Item(**fields)


def details_of(item: Item) -> ListedItem:
    return ListedItem(**{name: getattr(item, name) for name in NamedItem.__struct_fields__})
