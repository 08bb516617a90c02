"""Moves tables that name catalogue rows to another catalogue's rows.

`new_row[old]` is the row in the other catalogue, or −1 if the item is gone. Rows beyond its end
are gone too. No two rows may get the same number.
"""

import numpy as np

from glowplug.contracts.arrays import Floats, Rows
from glowplug.signals.layout import BLANK, EMPTY


def renumbered_rows(rows: Rows, new_row: Rows) -> Rows:
    known = (rows != EMPTY) & (rows < len(new_row))
    renumbered = np.full(rows.shape, EMPTY, np.int32)
    renumbered[known] = new_row[rows[known]]
    return renumbered


def renumbered_slots(slot_of: Rows, new_row: Rows, rows: int) -> Rows:
    """Returns each slot under its item's new row, for a catalogue of `rows` rows."""
    targets = renumbered_rows(np.arange(len(slot_of), dtype=np.int32), new_row)
    renumbered = np.full(rows, BLANK, np.int32)
    renumbered[targets[targets != EMPTY]] = slot_of[targets != EMPTY]
    return renumbered


def renumber_partners(partners: Rows, weights: Floats, new_row: Rows) -> None:
    """Renumbers pair tables, along the last axis, and closes the gaps that gone items leave."""
    renumbered = renumbered_rows(partners, new_row)
    order = np.argsort(renumbered == EMPTY, axis=-1, kind="stable")
    partners[:] = np.take_along_axis(renumbered, order, axis=-1)
    weights[:] = np.take_along_axis(weights, order, axis=-1) * (partners != EMPTY)
