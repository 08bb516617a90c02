"""A short, seeded run of the fault suite. `make chaos` is the long one."""

import pytest

from tests.chaos import faults
from tests.chaos.scenarios import under_faults, under_power_cuts


def test_nothing_acknowledged_is_lost_or_applied_twice(tmp_path):
    report = under_faults(tmp_path, faults.QUICK, len(faults.QUICK), events_per_second=300)
    assert report.disagreements == []
    assert report.ledger.acknowledged.total() > 500
    assert report.ledger.logins
    assert 0 < report.ledger.fallbacks < report.ledger.requests


@pytest.mark.slow
def test_nothing_acknowledged_is_lost_in_a_power_cut(tmp_path):
    report = under_power_cuts(tmp_path, 1, events_per_second=300)
    assert report.disagreements == []
    assert report.ledger.acknowledged.total() > 500
