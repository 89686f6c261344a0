"""What writers and the timer do when Redis or the database will not let them drain."""

import threading
from itertools import pairwise

import pytest

from shops.cache import deferred_invalidation
from shops.cache.changes import drain, session, timer
from shops.cache.changes.catalog import CHANGE_TABLE
from shops.cache.errors import RedisDown
from shops.cache.sources.wiring import wiring_of
from shops.caches import shop_cache
from tests.cache.support import backlog, name_of, postgresql_only, rename, sql
from tests.servers import HOST, Proxy, free_port, wait_until


def pile_up(outside, rows):
    outside.execute(
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
        f"INSERT INTO {CHANGE_TABLE} (table_name, key_values) "
        """SELECT 'shops_offer', '{"id": "' || i || '"}' FROM n"""
    )


def test_while_redis_hangs_a_write_pays_one_time_out_and_later_reads_none(
    shop, redis_server, settings, monkeypatch
):
    with Proxy(redis_server) as link:
        settings.CACHES = {"default": settings.CACHES["default"] | {"LOCATION": link.url}}
        settings.SHOP_CACHE = settings.SHOP_CACHE | {"REDIS_TIMEOUT_S": 0.25}
        wait_until(lambda: shop_cache.get(shop.pk).source == "memory")
        outage, timed_out = wiring_of("default").client.outage, []
        begin = outage.begin
        monkeypatch.setattr(
            outage, "begin", lambda why: timed_out.append(threading.get_ident()) or begin(why)
        )
        link.black_hole()

        rename(shop)
        names = {name_of(shop_cache.get(shop.pk)) for _ in range(10)}

    assert (names, timed_out.count(threading.get_ident())) == ({"new"}, 1)


def test_a_write_whose_mutex_timed_out_does_not_try_redis_again(shop, no_timer, wiring, other):
    other.remember(shop.pk)

    with deferred_invalidation():
        wiring.client.outage.begin(RedisDown("Timed out."))
        rename(shop)

    assert other.get(shop.pk).source == "memory"
    assert backlog()


@pytest.fixture(params=["Redis is down", "another backend"])
def _without_redis(request, live_cache, settings):
    if request.param == "Redis is down":
        cache = settings.CACHES["default"] | {"LOCATION": f"redis://{HOST}:{free_port()}"}
    else:
        cache = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
    settings.CACHES = {"default": cache}


@pytest.mark.usefixtures("_without_redis")
def test_without_redis_the_change_table_stays_small(shop):
    for turn in range(2 * drain.KEPT_WITHOUT_REDIS):
        rename(shop, f"name {turn}")

    assert 0 < backlog() <= drain.KEPT_WITHOUT_REDIS


@pytest.mark.usefixtures("_without_redis")
def test_without_redis_each_write_folds_one_slice_of_a_backlog(shop, outsider, monkeypatch):
    monkeypatch.setattr(drain, "SLICE_ROWS", 2000)
    pile_up(outsider(), 10_000)
    sizes = [backlog()]

    for turn in range(5):
        rename(shop, f"name {turn}")
        sizes.append(backlog())

    assert all(1900 < before - after <= 2000 for before, after in pairwise(sizes))


def test_a_writer_that_meets_a_backlog_reads_its_write(shop, no_timer, other, outsider):
    other.remember(shop.pk)
    pile_up(outsider(), 3 * drain.SLICE_ROWS)

    rename(shop)

    assert backlog() > drain.SLICE_ROWS
    assert name_of(other.get(shop.pk)) == "new"


def test_readers_bypass_the_cache_until_a_backlog_is_folded(shop, other, outsider, idle, pause):
    other.remember(shop.pk)
    outage = other.wiring.freshness.drain_outage
    second_round = pause(timer, "drain", before=True, when=lambda *_: outage.active)
    pile_up(outsider(), 3 * drain.SLICE_ROWS)
    outsider().execute("UPDATE shops_shop SET name = 'new'")
    idle()

    entry = other.get(shop.pk)
    assert (name_of(entry), entry.source) == ("new", "bypass")
    second_round.open()
    wait_until(lambda: not backlog())  # With no further read to start a round.
    wait_until(lambda: other.get(shop.pk).source == "memory")
    assert name_of(other.get(shop.pk)) == "new"


def test_a_writer_whose_drain_fails_reads_its_write(shop, no_timer, other, caplog):
    other.remember(shop.pk)
    sql(f"ALTER TABLE {CHANGE_TABLE} RENAME id TO renamed")
    try:
        rename(shop)
    finally:
        sql(f"ALTER TABLE {CHANGE_TABLE} RENAME renamed TO id")

    assert name_of(other.get(shop.pk)) == "new"
    assert "Writers cannot drain" in caplog.text


@postgresql_only
def test_caching_resumes_after_a_drain_met_a_read_only_session(shop, other, outsider, idle):
    """As on a primary that was demoted, whose address now leads to the new one."""
    other.remember(shop.pk)
    session.run(other.wiring.timer._idle, "SET default_transaction_read_only = on")
    outsider().execute("UPDATE shops_shop SET name = 'new'")
    idle()
    assert other.get(shop.pk).source == "bypass"

    wait_until(lambda: other.get(shop.pk).source == "memory")
    assert name_of(other.get(shop.pk)) == "new"
