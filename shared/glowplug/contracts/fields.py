"""Field types that the HTTP bodies and the Kafka records share."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from glowplug.contracts import limits

Name = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)]

# On the wire these take several spellings; each struct settles on one as it is built.
if TYPE_CHECKING:
    Id = str
    Timestamp = float
else:
    Id = Name | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    Timestamp = Annotated[float, Meta(ge=0)] | datetime

Ids = Annotated[list[Id], Meta(max_length=limits.LISTED_ITEMS)]
Categories = Annotated[tuple[Name, ...], Meta(max_length=limits.CATEGORIES)]

# Flat objects: what an app says of a visit, and of an item.
_Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | float
_Word = Annotated[str, Meta(max_length=limits.ID_LENGTH)]
_Text = Annotated[str, Meta(max_length=limits.TITLE_LENGTH)]
Context = Annotated[dict[Name, _Text | _Number | bool], Meta(max_length=limits.CONTEXT_FIELDS)]
AttributeValue = _Text | _Number | bool | Annotated[list[_Word], Meta(max_length=limits.CATEGORIES)]
Attributes = Annotated[dict[Name, AttributeValue], Meta(max_length=limits.ATTRIBUTES)]

# As seconds this is the year 5138 and as milliseconds 1973, so the two are never confused.
MILLISECONDS_FROM = 1e11


def epoch_seconds(timestamp: float | datetime) -> float:
    """Seconds since 1970, from seconds, milliseconds or a date. A date with no zone is UTC."""
    if isinstance(timestamp, datetime):
        return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()
    return timestamp / 1000 if timestamp >= MILLISECONDS_FROM else timestamp
