"""A child process that cannot outlive the process that started it."""

import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from glowplug.contracts.errors import GlowplugError

# The shell forks a watcher and then becomes the command, which so keeps the pid. The watcher reads
# a pipe that only we hold. When that closes, even through kill -9, it kills its process group.
_LIFELINE = 'exec 3<&0 </dev/null; (read _ <&3; kill -s KILL 0) & exec "$@" 3<&-'
_START_TIMEOUT_S = 180
_STOP_GRACE_S = 20


class ChildProcess(ABC):
    """A server that logs to a file, and can be stopped and started again."""

    def __init__(self, name: str, log_path: Path) -> None:
        self.name = name
        self.log_path = log_path
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @abstractmethod
    def launch(self) -> None:
        """Start the process without waiting for it to be ready."""

    @abstractmethod
    def is_ready(self) -> bool: ...

    @abstractmethod
    def last_error(self) -> str:
        """The line of the log that best says why the process ended."""

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError(f"{self.name} has not been started")
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        self.launch()
        wait_until_ready([self])

    def stop(self) -> None:
        stop_together([self])

    def send_signal(self, number: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(number)

    def kill(self) -> None:
        """End the process at once, with whatever it started."""
        if self._process is not None and self._process.stdin is not None:
            self._process.kill()
            self._process.stdin.close()
            self._process.wait()

    def start_failure(self, reason: str) -> GlowplugError:
        return GlowplugError(f"{self.name} did not start: {reason} (see {self.log_path})")

    def _spawn(
        self,
        command: Sequence[str],
        *,
        environment: Mapping[str, str] = os.environ,
        folder: Path | None = None,
    ) -> subprocess.Popen[bytes]:
        self.kill()
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _LIFELINE, self.name, *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                cwd=folder,
                # Not a session of its own, between which Linux would ignore priorities.
                process_group=0,
            )
        return self._process

    def _log_lines(self) -> list[str]:
        """What the process has written since it was last launched."""
        written = self.log_path.read_bytes()[self._log_start :].decode(errors="replace")
        return written.strip().splitlines() or ["it ended without a word"]


def wait_until_ready(children: Collection[ChildProcess]) -> None:
    """Return once all are ready. Fail as soon as one ends, since others may be waiting for it."""
    deadline = time.monotonic() + _START_TIMEOUT_S
    waiting = list(children)
    while waiting := [child for child in waiting if not (child.is_running and child.is_ready())]:
        for child in children:
            if not child.is_running:
                raise child.start_failure(child.last_error())
        if time.monotonic() > deadline:
            raise waiting[0].start_failure(f"not ready after {_START_TIMEOUT_S} s")
        time.sleep(0.1)


def stop_together(children: Collection[ChildProcess]) -> None:
    """Ask all to end, and kill those that take too long."""
    deadline = time.monotonic() + _STOP_GRACE_S
    try:
        for child in children:
            child.send_signal(signal.SIGTERM)
            child.send_signal(signal.SIGCONT)
        while time.monotonic() < deadline and any(child.is_running for child in children):
            time.sleep(0.02)
    finally:
        for child in children:
            child.kill()
