"""The soak's checker, on Redis deployments that change under it and on slow links.

Run it with `-s` to see what each event cost.
"""

import pytest

from shops.cache.sources.wiring import Wiring
from shopsite.redis_url import cache_settings
from tests.servers import Proxy, RedisServer
from tests.soak import Soak
from tests.topologies import Cluster, Sentinels

pytestmark = pytest.mark.own_servers

PROCESSES = 2


def run_until_caching(soak, writes=20):
    def every_process_caches(report):
        from_memory = [reads["memory"] for reads in report.reads_by_process.values()]
        return sum(map(bool, from_memory)) == PROCESSES and report.writes["P3"] >= writes

    soak.run_until(every_process_caches)


def assert_promises_held(soak):
    report = soak.report()
    print("", report, *(worker.output for worker in soak.workers), sep="\n")
    assert not report.failures, report
    assert not report.violations, report


def test_promises_hold_when_sentinel_replaces_a_killed_primary():
    with Sentinels() as redis, Soak(redis.url, processes=PROCESSES) as soak:
        run_until_caching(soak)
        redis.kill_primary()
        run_until_caching(soak)
        assert_promises_held(soak)


def test_promises_hold_through_a_slot_move_and_a_failover_in_a_cluster():
    with Cluster() as redis, Soak(redis.url, processes=PROCESSES) as soak:
        run_until_caching(soak)
        first = redis.primary()
        redis.move_slot()
        run_until_caching(soak)
        assert redis.primary() is not first
        redis.kill_primary()
        run_until_caching(soak)
        assert_promises_held(soak)


def test_promises_hold_while_a_planned_failover_leaves_two_primaries():
    with Sentinels() as redis, Soak(redis.url, processes=PROCESSES) as soak:
        run_until_caching(soak)
        redis.hand_over()
        soak.workers[0].restart()  # It finds the new primary. The other has to be moved there.
        run_until_caching(soak, writes=100)
        assert_promises_held(soak)


def test_promises_hold_in_a_planned_failover_if_a_lone_primary_refuses_writes():
    with (
        Sentinels("--min-replicas-to-write", 1) as redis,
        Soak(redis.url, processes=PROCESSES) as soak,
    ):
        run_until_caching(soak)
        redis.hand_over()
        soak.run_until(lambda report: report.writes.total() >= 40)
        assert_promises_held(soak)


def test_a_process_that_leaves_a_replaced_primary_invalidates_the_new_one(settings):
    def epoch_seen_by(store):
        return store.fetch([])[0].epoch

    def connect(name):
        settings.CACHES = {"default": cache_settings(f"{redis.url}?client_name={name}")}
        store = Wiring("default").store
        return store, epoch_seen_by(store)

    with Sentinels() as redis:
        late, _ = connect("late")
        redis.hand_over()
        early, epoch_before = connect("early")
        assert epoch_seen_by(late) == epoch_seen_by(early) != epoch_before


@pytest.mark.parametrize("round_trip_ms", [2, 10])
def test_promises_hold_on_a_slow_link(round_trip_ms):
    with (
        RedisServer() as redis,
        Proxy(redis, round_trip_s=round_trip_ms / 1000) as link,
        Soak(link.url, processes=PROCESSES) as soak,
    ):
        run_until_caching(soak, writes=50)
        assert_promises_held(soak)
