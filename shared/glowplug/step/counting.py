"""What an accepted event adds to the signals. The step's callers pass that on to all users."""

from collections.abc import Iterable

import numpy as np

from glowplug.catalogue.catalogue import Catalogue
from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Ints, Records
from glowplug.contracts.outcomes import Reacted
from glowplug.contracts.reactions import IS_POSITIVE, POSITIVE
from glowplug.signals.contexts import context_hashes
from glowplug.signals.increments import increments
from glowplug.signals.sums import in_rows
from glowplug.step.world import Output
from glowplug.users.rows import EVENTS, Status
from glowplug.users.state import UserState


def increments_of(
    before: UserState, outputs: Iterable[Output], catalogue: Catalogue
) -> Records | None:
    """For the outputs of one event, given the state before it. Imports count through training.

    The event is weighed against all of the user's others, even later and undone ones. So neither
    backdating nor undoing makes it count again.
    """
    event = next((output for output in outputs if isinstance(output, Reacted)), None)
    if event is None or event.reaction not in POSITIVE or event.source == "replay":
        return None
    rows = catalogue.rows([*before.slots, event.item_id])
    slot, time = (
        before.slots.get(event.item_id, len(before.slots)),
        min(event.reacted_at, event.time),
    )
    return _increments(EVENTS.array(before.events), slot, time, context_hashes(event.context), rows)


@compiled
def _increments(others: Records, slot: int, time: float, context: Ints, rows: Ints) -> Records:
    slots, times, size = np.empty(len(others) + 1, np.int32), np.empty(len(others) + 1), 0
    for other in others:
        if IS_POSITIVE[other["reaction"]] and other["status"] <= Status.WITHDRAWN.value:
            slots[size], times[size] = other["slot"], other["time"]
            size += 1
    slots[size], times[size] = slot, time
    return in_rows(increments(slots[: size + 1], times[: size + 1], context), rows)
