"""Spreads work over the machine's cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from glowplug.contracts.errors import GlowplugError

_FEWEST_JOBS_FOR_A_CORE = 16
_JOBS_AT_A_TIME = 4

_work_on: Callable[[int], Any]  # Set in each child.


def on_every_core[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """`map`, in forked processes, which share the model instead of each loading it.

    Forking is safe only on Linux, so elsewhere one core does it all. Keep BLAS to one thread.
    """
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    processes = min(cores, len(jobs) // _FEWEST_JOBS_FOR_A_CORE)
    if processes < 2:
        yield from map(work, jobs)
        return
    yield work(jobs[0])  # Whatever it compiles or builds, the children inherit.
    forking = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(processes, forking, _start_child, (lambda at: work(jobs[at]),))
    try:
        with _ctrl_c_blocked():
            results = pool.map(_do, range(1, len(jobs)), chunksize=_JOBS_AT_A_TIME)
        yield from results
    except BrokenExecutor:
        raise GlowplugError("a child process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Children that are forked meanwhile keep it blocked, and leave stopping to their parent."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_child(work_on: Callable[[int], Any]) -> None:
    global _work_on
    _work_on = work_on
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _do(at: int) -> Any:
    return _work_on(at)
