"""Lays out a user's events and lists in order of time."""

from collections import defaultdict
from itertools import groupby
from operator import attrgetter

from glowplug.catalogue.catalogue import Catalogue
from glowplug.contracts.answers import PastEvent, PastItem, PastList, Timeline
from glowplug.contracts.events import Lookup
from glowplug.contracts.reactions import RATINGS
from glowplug.ranking.reasons import from_number, spell_out
from glowplug.step.lists import showing_of
from glowplug.users.rows import EVENTS, IMPRESSIONS, UNDOS, Impression, Status, UserEvent
from glowplug.users.state import SOURCES, UserState


def timeline_of(state: UserState, lookup: Lookup, catalogue: Catalogue) -> Timeline:
    """`limit` counts events and listed items. The cursor counts from the oldest, and so holds."""
    item_ids = list(state.slots)
    events = [UserEvent._make(row) for row in EVENTS.array(state.events).tolist()]
    shown = map(Impression._make, IMPRESSIONS.array(state.impressions).tolist())
    entries: list[UserEvent | list[Impression]] = [
        *(list(one) for _, one in groupby(shown, attrgetter("first_turn"))),
        *(event for event in events if event.status not in UNDOS),
    ]
    entries.sort(key=lambda entry: (entry[0] if isinstance(entry, list) else entry).time)
    reactions = defaultdict(list)
    for event in events:
        if event.status == Status.COUNTS:
            reactions[event.turn].append(state.names[event.type])

    def past_item(one: Impression) -> PastItem:
        reason = from_number(one.reason, item_ids[one.reason_slot - 1] if one.reason_slot else None)
        item_id = item_ids[one.slot]
        spelt = None if reason is None else spell_out(catalogue, reason)
        return PastItem(
            item_id, catalogue.title(item_id), spelt, list(dict.fromkeys(reactions[one.turn]))
        )

    page: list[PastEvent | PastList] = []
    end, room = min(int(lookup.after or len(entries)), len(entries)), lookup.limit
    while end > 0 and room > 0:
        end -= 1
        if isinstance(entry := entries[end], list):
            of = showing_of(state, lookup.user_id, entry[0])
            items = list(map(past_item, entry))
            page.append(
                PastList(
                    entry[0].time or None,
                    of.recommendation_id,
                    of.placement,
                    of.policy,
                    of.model_version,
                    items,
                )
            )
            room -= len(items)
        else:
            item_id = item_ids[entry.slot]
            value = entry.value if entry.value or entry.reaction in RATINGS else None
            is_undone = entry.status == Status.WITHDRAWN
            page.append(
                PastEvent(
                    entry.time or None,
                    state.names[entry.type],
                    item_id,
                    catalogue.title(item_id),
                    value,
                    SOURCES[entry.source],
                    is_undone,
                )
            )
            room -= 1
    return Timeline(
        user_id=lookup.user_id,
        request_id=lookup.request_id,
        entries=page,
        next=str(end) if end > 0 else None,
    )
