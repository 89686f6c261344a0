import pytest

from tests.servers import RedisServer
from tests.soak import Soak
from tests.soak.faults import Rig

pytestmark = pytest.mark.own_servers


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_short_soak_breaks_no_promise(database):
    with Rig(database, processes=2, seed=1) as rig:
        rig.strike_for(6)
        rig.soak.run_until(lambda report: report.reads["memory"] and report.writes["P3"])
        report = rig.soak.report()
    assert not report.violations, report
    assert not report.failures, report
    assert set(report.kinds) == {"rows", "a_list", "a_page"}
    assert report.share_past_memory >= 0.2, report


@pytest.mark.parametrize("safeguard", ["fence", "lease", "drain"])
def test_the_checker_notices_a_missing(safeguard):
    with RedisServer() as redis, Soak(redis.url, processes=2, without=safeguard) as soak:
        report = soak.run_until(lambda report: report.violations, timeout_s=120)
    assert "P3" in {violation.promise for violation in report.violations}


def test_the_checker_notices_that_readers_never_drain():
    with RedisServer() as redis, Soak(redis.url, processes=1, without="timer") as soak:
        soak.run_until(lambda report: report.writes.total() > 10)
        with soak.only_outside_writes():
            report = soak.run_until(lambda report: report.violations)
    assert {violation.promise for violation in report.violations} == {"P4"}
