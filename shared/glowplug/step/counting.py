"""What an accepted event adds to the signals. The step's callers pass that on to all users."""

from collections.abc import Iterable

import numpy as np

from glowplug.catalogue.catalogue import Catalogue
from glowplug.contracts.arrays import Records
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
    others = EVENTS.array(before.events)
    counts = IS_POSITIVE[others["reaction"]] & (others["status"] != Status.UNDO.value)
    slots = np.append(others["slot"][counts], before.slots.get(event.item_id, len(before.slots)))
    times = np.append(others["time"][counts], min(event.reacted_at, event.time))
    added = increments(slots.astype(np.int32), times, context_hashes(event.context))
    return in_rows(added, catalogue.rows([*before.slots, event.item_id]))
