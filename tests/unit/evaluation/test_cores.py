import os
import signal
import subprocess
import sys

import pytest

from glowplug.contracts.errors import GlowplugError
from glowplug.evaluation.cores import on_every_core

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})


@pytest.mark.parametrize(("count", "is_spread"), [(0, False), (5, False), (200, True)])
def test_results_keep_their_order_and_only_many_jobs_are_spread(count, is_spread):
    results = list(on_every_core(lambda job: (job**2, os.getpid()), range(count)))
    assert [square for square, _ in results] == [job**2 for job in range(count)]
    assert any(pid != os.getpid() for _, pid in results) == is_spread


def test_an_error_in_a_child_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(on_every_core(lambda job: 1 / (job - 150), range(200)))


def test_a_killed_child_is_an_error_and_not_a_hang():
    def work(job):
        if job == 150:
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(GlowplugError, match="was killed"):
        list(on_every_core(work, range(200)))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_children_end_quietly_with_their_parent(stop):
    script = f"""
import os, time
from glowplug.evaluation.cores import on_every_core
os.sched_getaffinity = lambda _: {{0, 1, 2}}
for job in on_every_core(lambda job: time.sleep(0.01) or job, range(10_000)):
    if job == 20:
        os.kill(os.getpid(), {int(stop)})
"""
    # The children hold the pipes too, so this returns only once they are gone.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (-stop, b"")
