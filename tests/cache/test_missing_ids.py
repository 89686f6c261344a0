"""P5: missing ids are cached, within bounds, and a created row is visible at once."""

import pytest

from shops.caches import shop_cache
from tests.cache.support import key, name_of
from tests.factories import ShopFactory

pytestmark = pytest.mark.usefixtures("no_timer")


def test_a_missing_id_is_loaded_once_and_kept_for_two_minutes(other, loads, redis):
    assert shop_cache.get(404).body is None
    assert (other.get(404).body, other.get(404).source) == (None, "memory")

    assert loads == [[404]]
    assert 90 <= redis.ttl(key(other.wiring, "value", 404)) <= 132


def test_a_row_is_visible_as_soon_as_it_is_created(other):
    other.remember(404)

    ShopFactory(pk=404, name="here")

    assert name_of(other.get(404)) == "here"


def test_a_row_created_during_the_load_that_missed_it_is_visible(other, spawn, pause):
    missed = pause(other.store, "save", before=True)
    slow = spawn(other.get, 404)
    missed.reached()

    ShopFactory(pk=404, name="here")
    missed.open()

    assert slow.result().body is None
    assert name_of(other.get(404)) == "here"


def test_every_spelling_of_an_id_is_one_entry(loads):
    shop, spellings = ShopFactory(pk=2, name="old"), ["002", "+2", " 2 ", "2", 2]

    assert {name_of(shop_cache.get(each)) for each in spellings} == {"old"}
    assert loads == [[2]]
    shop.delete()
    assert {shop_cache.get(each).body for each in spellings} == {None}


def test_an_unlikely_id_is_just_missing(shop):
    for pk in 0, -1, 2**31, 2**63 - 1, -(2**63):
        assert shop_cache.get(pk).body is None


def test_an_impossible_id_is_missing_without_a_load_or_a_key(loads, redis):
    for pk in 2**63, -(2**63) - 1, "9" * 5000, "", "abc", "1.0", "1 2", "1_0", "\0", None, True:
        assert shop_cache.get(pk).body is shop_cache.get_many([pk])[0].body is None

    assert not loads
    assert not redis.keys("*value*")


def test_a_scan_of_missing_ids_fills_neither_redis_nor_memory(shop, settings, new_process, redis):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"MEMORY_BYTES": 160_000, "REDIS_KEYS": 400}
    process = new_process()
    process.remember(shop.pk)
    scanned = range(10**6, 10**6 + 500)

    process.get_many(scanned)

    assert redis.ttl(key(process.wiring, "value", scanned[399])) > 60
    assert all(redis.pttl(key(process.wiring, "value", pk)) <= 5000 for pk in scanned[400:])
    assert process.get(shop.pk).source == "memory"
    assert process.get(scanned[0]).source == "redis"
