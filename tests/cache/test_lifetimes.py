"""P6: lifetimes are jittered, and an entry past its time is served while one reader refreshes."""

import threading
import time

import pytest

from shops.cache.payloads.payload import Payload
from shops.cache.reading import refresh
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import key, name_of, rename, script
from tests.servers import wait_until

pytestmark = pytest.mark.usefixtures("no_timer")

WALL_CLOCK_USERS = "entry", "reading.memory", "reading.reader", "reading.rebuild", "storage.store"


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves on the wall clock that entries are judged by."""

    def skip(seconds):
        for module in WALL_CLOCK_USERS:
            monkeypatch.setattr(f"shops.cache.{module}.time", lambda: time.time() + seconds)

    return skip


def refreshes_end():
    wait_until(lambda: all(each.name != "shopcache-refresh" for each in threading.enumerate()))


def test_entries_stored_together_run_out_apart(runtime, redis):
    pks = [shop.pk for shop in Shop.objects.bulk_create(Shop(name="x") for _ in range(200))]

    lifetimes = sorted(each.fresh_until - each.built_at for each in shop_cache.get_many(pks))

    assert 1620 <= lifetimes[0] < 1700
    assert 1900 < lifetimes[-1] <= 1980
    assert 1500 + 3600 < redis.ttl(key(runtime, "entry", pks[0])) <= 1980 + 3600


def test_an_old_entry_is_served_without_waiting_while_one_load_refreshes_it(
    shop, other, new_process, skip_ahead, loads, pause
):
    other.remember(shop.pk)
    skip_ahead(2000)
    load = pause(Payload, "load")
    processes = [other, new_process(), new_process()]

    assert {each.get(shop.pk).source for each in processes * 5} == {"stale"}
    load.reached()
    load.open()
    refreshes_end()

    assert {each.get(shop.pk).source for each in processes} == {"memory"}
    assert len(loads) == 2


def test_a_write_ends_the_serving_of_an_old_entry(shop, other, skip_ahead, pause):
    other.remember(shop.pk)
    skip_ahead(2000)
    load = pause(Payload, "load")
    assert other.get(shop.pk).source == "stale"
    load.reached()

    rename(shop)

    assert name_of(other.get(shop.pk)) == "new"
    load.open()
    refreshes_end()
    assert name_of(other.get(shop.pk)) == name_of(shop_cache.get(shop.pk)) == "new"


def test_a_failed_refresh_serves_the_old_entry_and_backs_off(
    shop, other, skip_ahead, loads, pause, caplog
):
    other.remember(shop.pk)
    skip_ahead(2000)
    pause(Payload, "load").open(ZeroDivisionError("a bad row"))
    backing_off = pause(refresh, "sleep", before=True)
    other.get(shop.pk)
    backing_off.reached()

    assert {other.get(shop.pk).source for _ in range(20)} == {"stale"}
    assert len(loads) == 2
    backing_off.open()

    wait_until(lambda: other.get(shop.pk).source == "memory")
    refreshes_end()
    assert ["a bad row" in line for line in caplog.messages] == [True, False]


def test_a_refresh_that_waits_for_another_process_holds_up_no_reader(
    shop, other, skip_ahead, redis, pause
):
    other.remember(shop.pk)
    skip_ahead(2000)
    redis.set(key(other.runtime, "lock", shop.pk), "another refresher")
    waiting = pause(other.store, "run", when=script("enlist"))
    other.get(shop.pk)
    waiting.reached()

    assert other.get(shop.pk).source == "stale"
    redis.delete(key(other.runtime, "lock", shop.pk))
    waiting.open()
    refreshes_end()


@pytest.mark.parametrize(("exists", "age_s"), [(True, 1980 + 3600), (False, 132)])
def test_an_entry_past_its_grace_is_not_served(shop, other, skip_ahead, exists, age_s):
    pk = shop.pk if exists else 0
    other.remember(pk)

    skip_ahead(age_s)

    assert other.get(pk).source == "rebuilt"
