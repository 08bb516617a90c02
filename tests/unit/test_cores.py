import os
import sys

import pytest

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
