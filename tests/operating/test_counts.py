from collections import Counter

import pytest

from shops.cache.counting import reports
from shops.cache.errors import RedisDown
from shops.cache.operating import statistics
from shops.cache.sources import wiring as wiring_module
from shops.caches import shop_cache
from tests.operating.support import calls_of, read
from tests.servers import manage, wait_until


@pytest.fixture
def no_reports_by_timer(monkeypatch):
    monkeypatch.setattr(wiring_module, "REPORT_S", 3600)


def traffic(counts=None):
    counts = statistics.totals("default") if counts is None else counts
    return statistics.Traffic(counts["shops.Shop"])


def test_the_reads_of_all_processes_add_up_by_tier(shops, new_process):
    read(shops[0])
    new_process().get(shops[0].pk)
    wait_until(lambda: traffic().reads == 2)
    assert traffic().events == Counter(rebuilt=1, stored=1, redis=1)
    minutes = statistics.last_hour("default").values()
    assert statistics.Traffic.sum(each["shops.Shop"] for each in minutes) == traffic()
    assert statistics.most_read(shop_cache, 5) == {shops[0].pk: 2}


@pytest.mark.parametrize(
    "code",
    [
        "shop_cache.get(1)",
        "import multiprocessing as m; "
        "p = m.get_context('fork').Process(target=shop_cache.get, args=[1]); p.start(); p.join()",
    ],
    ids=["command", "forked worker"],
)
def test_a_short_lived_process_reports_before_it_exits(code):
    manage("shell", "-c", f"from shops.caches import shop_cache; {code}")
    assert traffic().reads == 1


def test_any_number_of_hits_make_one_report_and_idleness_none(
    no_reports_by_timer, shops, wiring, monkeypatch
):
    sent = calls_of(monkeypatch, wiring.reporter, "_add")
    read(shops[0], 500)
    assert not sent
    wiring.reporter.report()
    wiring.reporter.report()
    assert len(sent) == 1
    assert traffic().reads == 500


def test_counts_made_during_an_outage_arrive_after_it_in_their_own_minutes(
    no_reports_by_timer, link, shops, monkeypatch
):
    now, reporter = reports.current_minute(), wiring_module.wiring_of("default").reporter
    link.cut()
    for minutes_ago, times in (500, 1), (400, 2), (5, 3), (2, 4):
        with monkeypatch.context() as patch:
            patch.setattr(reports, "current_minute", lambda ago=minutes_ago: now - ago)
            read(shops[0], times)
            reporter.report()
    assert set(reporter._minutes) == {now - 5, now - 2}
    link.restore()
    assert traffic().events["bypass"] == 10
    hour = statistics.last_hour("default")
    assert [traffic(hour[now - ago]).reads for ago in (5, 4, 2)] == [3, 0, 4]


def test_a_report_whose_answer_was_lost_counts_once(
    no_reports_by_timer, shops, wiring, monkeypatch
):
    read(shops[0], 3)
    real = wiring.reporter._add

    def lose_the_answer(*args):
        real(*args)
        raise RedisDown("Timed out.")

    with monkeypatch.context() as patch:
        patch.setattr(wiring.reporter, "_add", lose_the_answer)
        wiring.reporter.report()
    read(shops[0])
    assert traffic().reads == 4


def test_what_is_kept_is_bounded_and_expires(
    no_reports_by_timer, shops, wiring, redis, monkeypatch
):
    monkeypatch.setattr(reports, "MOST_READ_KEPT", 2)
    for times, shop in enumerate(shops, 1):
        read(shop, times)
        shop_cache.get(999999)
        wiring.reporter.report()
    assert statistics.most_read(shop_cache, 9) == {shops[2].pk: 3, shops[1].pk: 2}
    assert all(key.startswith(wiring.client.prefix.encode()) for key in redis.scan_iter())
    assert all(redis.ttl(key) != -1 for key in redis.scan_iter())


def test_names_left_out_of_one_report_go_with_a_later_one(no_reports_by_timer, shops, monkeypatch):
    monkeypatch.setattr(reports, "NAMES_PER_REPORT", 2)
    for times, shop in enumerate(shops, 1):
        read(shop, times)
    assert list(statistics.most_read(shop_cache, 9).values()) == [3, 2]
    assert list(statistics.most_read(shop_cache, 9).values()) == [3, 2, 1]


def test_counts_that_redis_refuses_do_not_take_the_cache_down(shops, wiring, redis, caplog):
    redis.set(wiring.client.prefix + reports.TOTALS, "not a hash")
    for _ in range(3):
        read(shops[0])
        wiring.reporter.report()
    assert not wiring.client.outage.active
    assert caplog.text.count("refuses the cache's counts") == 1
