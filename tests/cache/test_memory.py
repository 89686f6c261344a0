"""Process memory is bounded in bytes."""

import gc
import tracemalloc

import pytest

from shops.cache.entry import Entry
from shops.models import Shop

LIMIT = 400_000


@pytest.fixture
def process(no_timer, settings, new_process):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"MEMORY_BYTES": LIMIT}
    return new_process()


def shops_of(size, count):
    made = Shop.objects.bulk_create(Shop(name="x", images=["x" * size]) for _ in range(count))
    return [shop.pk for shop in made]


@pytest.mark.parametrize("size", [0, 20, 400, 20_000])
def test_memory_really_takes_no_more_bytes_than_it_is_given(process, size):
    process.memory.poll()
    tracemalloc.start()
    try:
        for number in range(3 * LIMIT // (size + 500)):
            entry = Entry.build(f"shops.Shop:{number}", bytes(size) or None)
            process.memory.admit("shape", [entry], process.memory.version)
        gc.collect()
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert (LIMIT / 2 if size else 0) < used <= LIMIT


def test_the_least_recently_read_entry_goes_first(process):
    hot, cold, *rest = shops_of(LIMIT // 5, 6)
    process.remember(hot, cold)

    for pk in rest:
        process.get(pk)
        assert process.get(hot).source == "memory"

    assert process.get(cold).source == "redis"


def test_an_entry_larger_than_memory_is_served_from_redis_and_evicts_nothing(process):
    (small,), (huge,) = shops_of(10, 1), shops_of(LIMIT, 1)
    process.remember(small)

    sources = [process.get(pk).source for pk in (huge, huge, small)]

    assert sources == ["rebuilt", "redis", "memory"]


def test_invalidated_entries_give_their_bytes_back(process):
    pks = shops_of(LIMIT // 5, 4)

    for sold in range(3):
        Shop.objects.update(sold=sold)
        process.remember(*pks)
