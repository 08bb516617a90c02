"""An event log as columns, indexed so that a user's history before any event is one slice."""

from typing import NamedTuple

import numpy as np

from glowplug.config.compiled import inlined
from glowplug.contracts.arrays import Doubles, Ints, Rows

MAX_HISTORY = 4000
SIGNAL_DELAY = 10.0  # In a replay, the seconds until other users' events count. Live, it is less.


class Traffic(NamedTuple):
    """Events are numbered in time order. The `user_` columns hold them again, user by user."""

    users: Rows
    rows: Rows
    times: Doubles
    position: Ints  # where each event is in the `user_` columns
    user_start: Ints  # where each user's events start in them
    user_rows: Rows
    user_times: Doubles
    contexts: Ints  # [events, fields], 0 where an event lacks a field


def index_traffic(users: Ints, rows: Ints, times: Doubles, contexts: Ints | None = None) -> Traffic:
    """Sorts events by time, keeping the order of ties. Users are dense integers; times seconds."""
    by_time = np.argsort(times, kind="stable")
    users, rows = users[by_time].astype(np.int32), rows[by_time].astype(np.int32)
    times = times[by_time].astype(np.float64)
    contexts = np.empty((len(users), 0), np.int64) if contexts is None else contexts[by_time]
    by_user = np.argsort(users, kind="stable")
    position = np.empty_like(by_user)
    position[by_user] = np.arange(len(users))
    user_start = np.concatenate([[0], np.cumsum(np.bincount(users))])
    by_row = np.ascontiguousarray(contexts, np.int64)
    return Traffic(users, rows, times, position, user_start, rows[by_user], times[by_user], by_row)


def moments(log: Traffic) -> tuple[Ints, Ints]:
    """Returns each moment's first event and its size, in time order.

    A moment is one user's events with one timestamp: a click, or a basket.
    """
    opens = np.diff(log.user_times, prepend=-np.inf) != 0
    opens[log.position[log.position == log.user_start[log.users]]] = True
    starts = np.flatnonzero(opens)
    sizes = np.zeros(len(opens), np.int64)
    sizes[starts] = np.diff(starts, append=len(opens))
    events = np.flatnonzero(opens[log.position])
    return events, sizes[log.position[events]]


@inlined
def history(log: Traffic, event: int, including: int) -> tuple[Rows, Doubles]:
    """Returns the user's rows and times before an event, and `including` more from it on."""
    end = log.position[event] + including
    start = max(log.user_start[log.users[event]], end - MAX_HISTORY)
    return log.user_rows[start:end], log.user_times[start:end]
