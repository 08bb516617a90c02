"""What apps and commands get back."""

from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from glowplug.contracts.fields import Attributes


class Reason(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Why an item is in the list. Some kinds name the user's item that led to it."""

    kind: Literal[
        "liked",
        "favourite",
        "popular",
        "new",
        "exploring",
        "trending",
        "again",
        "follows",
        "together",
        "similar",
        "context",
        "text",
    ]
    item_id: str | None = None
    title: str | None = None


class Recommended(msgspec.Struct, gc=False):
    """The fields after `reason` are there if the request's `include` names them."""

    item_id: str
    score: float
    title: str
    reason: Reason
    categories: tuple[str, ...] | UnsetType = UNSET
    year: int | UnsetType | None = UNSET
    description: str | UnsetType = UNSET
    attributes: Attributes | UnsetType = UNSET
    available: bool | UnsetType = UNSET
    published_at: float | UnsetType | None = UNSET
    expires_at: float | UnsetType | None = UNSET


class Recommendation(msgspec.Struct, kw_only=True, gc=False):
    """A user's next items, best first."""

    v: Literal[1] = 1
    user_id: str
    request_id: str | None
    recommendation_id: str
    items: list[Recommended]
    policy: str
    model_version: int
    fallback: bool = False
    placement: str = "feed"
    arm: str | None = None  # If an experiment runs on the placement.


class Similar(msgspec.Struct, gc=False):
    item_id: str
    score: float
    title: str


class SimilarItems(msgspec.Struct, gc=False):
    """The items nearest to one item, nearest first."""

    items: list[Similar]
    model_version: int


class KnownFact(msgspec.Struct, gc=False):
    """What one user did with one item."""

    item_id: str
    title: str
    reaction: str  # The type of the event that stands, or else `shown` or `ignored`.
    value: float | None
    reward: float
    time: float | None
    source: str
    policy: str | None
    events: dict[str, int]  # How many of each type, less those that were undone.


class Profile(msgspec.Struct, kw_only=True, gc=False):
    """What is known of a user. `facts` is one page of `fact_count`, newest first."""

    v: Literal[1] = 1
    user_id: str
    request_id: str | None
    assigned_policy: str
    turns: int
    feedback_count: int
    fact_count: int
    facts: list[KnownFact]
    favourite_categories: tuple[str, ...]
    liked_categories: dict[str, int]
    next: str | None = None  # The `after` of the next page, if there is one.
    merged_into: str | None = None


class PastEvent(msgspec.Struct, tag="event", tag_field="kind", gc=False):
    time: float | None
    type: str
    item_id: str
    title: str
    value: float | None
    source: str
    undone: bool


class PastItem(msgspec.Struct, gc=False):
    item_id: str
    title: str
    reason: Reason | None
    reactions: list[str]  # The types of the events that this showing is credited with.


class PastList(msgspec.Struct, tag="list", tag_field="kind", gc=False):
    time: float | None
    recommendation_id: str | None
    placement: str
    policy: str
    model_version: int
    items: list[PastItem]


class Timeline(msgspec.Struct, kw_only=True, gc=False):
    """A page of a user's events and lists, newest first."""

    v: Literal[1] = 1
    user_id: str
    request_id: str | None
    entries: list[PastEvent | PastList]
    next: str | None


class Conflict(msgspec.Struct, kw_only=True, tag="conflict", tag_field="kind", gc=False):
    """The request with this `deadline` reused the id of another."""

    v: Literal[1] = 1
    user_id: str
    request_id: str | None
    deadline: float | None


class Receipt(msgspec.Struct, kw_only=True, tag="receipt", tag_field="kind", gc=False):
    """The rows of an import that were left out: known already, or from before an erasure."""

    v: Literal[1] = 1
    user_id: str
    request_id: str
    known: int
    erased: int


class MergeReceipt(msgspec.Struct, kw_only=True, tag="merge-receipt", tag_field="kind", gc=False):
    """A merge is complete, or was refused. It may end at any user, so only its id addresses it."""

    v: Literal[1] = 1
    user_id: str = ""
    request_id: str
    refusal: str | None = None
