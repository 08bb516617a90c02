"""Which column of a file holds what."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from glowplug.contracts.errors import GlowplugError


def plain(header: str) -> str:
    """`User ID`, `userId`, `user_id` and RecBole's `user_id:token` are one name."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", header.casefold())


def _with_ids(nouns: str) -> tuple[str, ...]:
    return (*(f"{noun}id" for noun in nouns.split()), *nouns.split())


def _and_in_properties(*headers: str) -> tuple[str, ...]:
    """Segment nests an event's own fields."""
    return (*headers, *(f"properties{header}" for header in headers))


_ITEMS = "item movie product article song track artist book video content joke game anime business"
_ITEM_HEADERS = (*_with_ids(_ITEMS), "iid", "sku", "isbn", "asin", "stockcode")
_ANONYMOUS = ("anonymousid", "userpseudoid")

# The ordinary headers for each column, likeliest first.
_HEADERS = {
    "user": (
        *_with_ids("user customer visitor member reviewer account"),
        *("uid", "username", *_ANONYMOUS),
    ),
    "anonymous": _ANONYMOUS,  # Stands in where the user is missing.
    "item": (*_and_in_properties(*_ITEM_HEADERS), "itemsitemid"),
    "rating": (
        *("rating", "ratings", "stars", "starrating", "bookrating", "score", "value"),
        *("propertiesrating", "eventvalue"),
    ),
    "time": (
        *("timestamp", "time", "datetime", "ts", "eventtime", "eventtimestamp"),
        *("ratedat", "createdat", "date", "occurredat", "likedat", "clickedat"),
        *("originaltimestamp", "receivedat", "eventdate", "invoicedate", "orderdate"),
    ),
    "type": (
        *("eventtype", "feedbacktype", "type", "event", "action", "interaction", "reaction"),
        *("eventname", "behaviortype"),
    ),
    # Money. A column called `value` may hold ratings too.
    "value": ("value", "revenue", "amount", "itemrevenue", "propertiesrevenue", "eventvalue"),
    "quantity": (*_and_in_properties("quantity"), "qty", "itemquantity", "itemsquantity"),
    "price": ("unitprice", *_and_in_properties("price"), "itemprice", "itemsprice"),
    "event_id": ("eventid",),
    "undo": ("undo",),
    "id": ("itemid", "id", *_ITEM_HEADERS),
    "title": ("title", "name", "movietitle", "itemname", "productname"),
    "categories": (
        *("categories", "genres", "category", "genre", "tags", "class"),
        *("itemcategory", "categoryl1"),
    ),
    "year": ("year", "releaseyear", "releasedate"),
    "description": ("description",),
    "available": ("available",),
    "published_at": ("publishedat", "creationtimestamp"),
    "expires_at": ("expiresat",),
}


@dataclass(frozen=True)
class Columns:
    """The columns that one kind of file may have, and the headers that the user gave for them."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    given: Mapping[str, str] = field(default_factory=dict)
    likeliest: Mapping[str, str] = field(default_factory=dict)  # Tried before the ordinary ones.

    def mapped(self, mapping: Mapping[str, str]) -> Self:
        given = {_column_called(name): header for name, header in mapping.items()}
        return replace(self, given={name: given[name] for name in self.names if name in given})

    def apart_from(self, headers: Collection[str]) -> Self:
        """What a file must still have, when these columns come from elsewhere."""
        found = self.locate(list(headers))
        required = tuple(name for name in self.required if name not in found)
        optional = tuple(name for name in self.optional if name not in found)
        return replace(self, required=required, optional=optional)

    @property
    def names(self) -> tuple[str, ...]:
        return self.required + self.optional

    def locate(self, headers: Sequence[str]) -> dict[str, int]:
        """The position of each column that these headers name."""
        spelt = [plain(header) for header in headers]
        chosen = {plain(header) for header in self.given.values()}
        # In Segment's exports `type` is `track`, whatever the event.
        is_segment = any(header.startswith(("anonymousid", "properties")) for header in spelt)
        likeliest = {**self.likeliest, "type": "event"} if is_segment else self.likeliest
        found = {}
        for name in self.names:
            likely = (plain(likeliest.get(name, "")), *_HEADERS[name])
            ordinary = [header for header in likely if header not in chosen]
            wanted = [plain(self.given[name])] if name in self.given else ordinary
            if header := next((header for header in wanted if header and header in spelt), None):
                found[name] = spelt.index(header)
        if "value" in found and "value" in self.given:  # As on the wire, a rating or money.
            found.setdefault("rating", found["value"])
        return found

    def require(self, file_name: str, headers: Sequence[str]) -> dict[str, int]:
        """As `locate`, but a column that is needed and missing, or there twice, is refused."""
        found = self.locate(headers)
        for name in self.names:
            if name not in found and (name in self.required or self.given.get(name)):
                wanted = f"column {self.given[name]!r}" if name in self.given else f"{name} column"
                raise GlowplugError(
                    f"{file_name} has no {wanted} among {', '.join(map(repr, headers))[:300]}; "
                    f"name it with --column {name}=HEADER, or by number if there is no header"
                )
        spelt = [plain(header) for header in headers]
        for position in found.values():
            if spelt.count(spelt[position]) > 1:
                raise GlowplugError(f"{file_name} has two columns called {headers[position]!r}")
        return found


def _column_called(name: str) -> str:
    if name in _HEADERS:
        return name
    for column, headers in _HEADERS.items():
        if plain(name) in headers:
            return column
    raise GlowplugError(f"--column takes one of {', '.join(_HEADERS)}, not {name!r}")


FEEDBACK_COLUMNS = Columns(
    ("user", "item"),
    ("rating", "time", "type", "value", "quantity", "price", "event_id", "undo", "anonymous"),
)
ITEM_COLUMNS = Columns(
    ("id",),
    ("title", "categories", "year", "description", "available", "published_at", "expires_at"),
)
