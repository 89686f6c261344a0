"""P6: lifetimes are jittered, and an entry past its time is served while one reader reloads."""

import pytest
from django.db import OperationalError

from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import key, name_of, rename, script

pytestmark = pytest.mark.usefixtures("no_timer")


def test_entries_stored_together_run_out_apart(wiring, redis):
    pks = [shop.pk for shop in Shop.objects.bulk_create(Shop(name="x") for _ in range(200))]

    lifetimes = sorted(each.fresh_until - each.built_at for each in shop_cache.get_many(pks))

    assert 1620 <= lifetimes[0] < 1700
    assert 1900 < lifetimes[-1] <= 1980
    assert 1500 + 3600 < redis.ttl(key(wiring, "value", pks[0])) <= 1980 + 3600


def test_an_old_entry_is_served_without_waiting_while_one_reader_reloads_it(
    shop, other, new_process, skip_ahead, loads, spawn, pause
):
    other.remember(shop.pk)
    skip_ahead(2000)
    load = pause(Query, "rows")
    reload = spawn(other.get, shop.pk)
    load.reached()
    processes = [other, new_process(), new_process()]

    assert {each.get(shop.pk).source for each in processes * 5} == {"stale"}
    load.open()

    assert reload.result().source == "rebuilt"
    assert [each.get(shop.pk).source for each in processes] == ["memory", "redis", "redis"]
    assert len(loads) == 2


def test_while_redis_is_full_one_thread_at_a_time_reloads_an_old_entry(
    shop, other, skip_ahead, spawn, pause, full_redis
):
    other.remember(shop.pk)
    skip_ahead(2000)
    full_redis()
    load = pause(Query, "rows")
    reload = spawn(other.get, shop.pk)
    load.reached()

    assert other.get(shop.pk).source == "stale"
    load.open()
    assert reload.result().source == "bypass"


def test_a_write_ends_the_serving_of_an_old_entry(shop, other, skip_ahead, spawn, pause):
    other.remember(shop.pk)
    skip_ahead(2000)
    load = pause(Query, "rows")
    reload = spawn(other.get, shop.pk)
    load.reached()

    rename(shop)
    waiting = pause(other.wiring.client, "run", when=script("enlist"))
    later = spawn(other.get, shop.pk)
    waiting.reached()
    waiting.open()
    load.open()

    assert (name_of(reload.result()), name_of(later.result())) == ("old", "new")
    assert name_of(other.get(shop.pk)) == name_of(shop_cache.get(shop.pk)) == "new"


def test_a_reload_that_loses_the_database_serves_the_old_entry(shop, other, skip_ahead, pause):
    other.remember(shop.pk)
    skip_ahead(2000)
    pause(Query, "rows").open(OperationalError("gone"))

    assert [other.get(shop.pk).source for _ in range(2)] == ["stale", "rebuilt"]


def test_any_other_error_of_a_reload_is_not_hidden(shop, other, skip_ahead, pause):
    other.remember(shop.pk)
    skip_ahead(2000)
    pause(Query, "rows").open(ZeroDivisionError("a bad row"))

    with pytest.raises(ZeroDivisionError):
        other.get(shop.pk)

    assert other.get(shop.pk).source == "rebuilt"


def test_an_entry_from_before_the_clock_was_put_back_is_not_served(shop, other, skip_ahead):
    other.remember(shop.pk)

    skip_ahead(-3600)

    assert other.get(shop.pk).source == "rebuilt"


@pytest.mark.parametrize(("exists", "age_s"), [(True, 1980 + 3600), (False, 132)])
def test_an_entry_past_its_grace_is_not_served(shop, other, skip_ahead, exists, age_s):
    pk = shop.pk if exists else 0
    other.remember(pk)

    skip_ahead(age_s)

    assert other.get(pk).source == "rebuilt"
