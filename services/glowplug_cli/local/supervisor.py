"""Keeps child processes running."""

import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from glowplug.contracts.errors import GlowplugError
from glowplug_cli.local.process import ChildProcess

_FIRST_DELAY_S = 0.25
_LONGEST_DELAY_S = 8.0
_STABLE_AFTER_S = 30.0
_LOG_LIMIT_BYTES = 20 * 2**20


@dataclass
class _BackOff:
    launched_at: float
    delay: float = _FIRST_DELAY_S
    due_at: float | None = None


class Supervisor:
    """Restarts a child that has died, later each time it dies young, and bounds its log."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._watched: dict[ChildProcess, _BackOff] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        threading.Thread(target=self._run, name="supervisor", daemon=True).start()

    def watch(self, child: ChildProcess) -> None:
        with self._lock:
            self._watched[child] = _BackOff(time.monotonic())

    def release(self, child: ChildProcess) -> None:
        """From now on the child stays dead if it dies."""
        with self._lock:
            self._watched.pop(child, None)

    def stop(self) -> None:
        self._stopping.set()
        with self._lock:
            self._watched.clear()

    def _run(self) -> None:
        while not self._stopping.wait(0.1):
            with self._lock:
                for child, back_off in self._watched.items():
                    try:
                        self._tend(child, back_off)
                    except (GlowplugError, OSError) as error:
                        self._schedule(back_off, f"cannot look after {child.name} ({error})")

    def _tend(self, child: ChildProcess, back_off: _BackOff) -> None:
        now = time.monotonic()
        if back_off.due_at is not None and now < back_off.due_at:
            return
        if child.is_running:
            back_off.due_at = None
            _rotate(child.log_path)
        elif back_off.due_at is None:
            if now - back_off.launched_at > _STABLE_AFTER_S:
                back_off.delay = _FIRST_DELAY_S
            self._schedule(back_off, f"{child.name} ended (see {child.log_path})")
        else:
            child.launch()
            back_off.launched_at, back_off.due_at = now, None

    def _schedule(self, back_off: _BackOff, reason: str) -> None:
        self._report(f"{reason}; trying again in {back_off.delay:g} s")
        back_off.due_at = time.monotonic() + back_off.delay
        back_off.delay = min(2 * back_off.delay, _LONGEST_DELAY_S)


def _rotate(log: Path) -> None:
    # Copied and emptied rather than renamed, because the child holds the file open.
    if log.exists() and log.stat().st_size > _LOG_LIMIT_BYTES:
        shutil.copyfile(log, f"{log}.1")
        log.write_bytes(b"")
