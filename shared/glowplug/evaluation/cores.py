"""Spreads work over the machine's cores."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Job = TypeVar("Job")
Result = TypeVar("Result")

_FEWEST_JOBS_FOR_A_CORE = 16
_JOBS_AT_A_TIME = 4

_work_on: Callable[[int], Any]  # Set in each child.


def on_every_core(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """`map`, in forked processes, which share the model instead of each loading it.

    Forking is safe only on Linux, so elsewhere one core does it all.
    """
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    processes = min(cores, len(jobs) // _FEWEST_JOBS_FOR_A_CORE)
    with threadpool_limits(1):
        if processes < 2:
            yield from map(work, jobs)
            return
        yield work(jobs[0])  # Whatever it compiles or builds, the children inherit.
        forking = multiprocessing.get_context("fork")
        with forking.Pool(processes, _start_child, [lambda at: work(jobs[at])]) as pool:
            yield from pool.imap(_do, range(1, len(jobs)), _JOBS_AT_A_TIME)


def _start_child(work_on: Callable[[int], Any]) -> None:
    global _work_on
    _work_on = work_on
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends the pool.


def _do(at: int) -> Any:
    return _work_on(at)
