"""Process memory is bounded in bytes."""

import gc
import tracemalloc

import pytest

from shops.cache.engine.entry import Entry
from shops.models import Shop

LIMIT = 400_000


@pytest.fixture
def process(no_timer, settings, new_process):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"MEMORY_BYTES": LIMIT}
    return new_process()


def shops_of(size, count):
    made = Shop.objects.bulk_create(Shop(name="x", images=["x" * size]) for _ in range(count))
    return [shop.pk for shop in made]


def fetched(number, size, tags, mark):
    """An entry as it comes from Redis, with tags that no other has."""
    own = tuple(f"{number:012}{each:012}" for each in range(tags))
    entry = Entry(f"shops.Shop:{number}:{0:032}", bytes(size), Entry.etag_of(b""), own, mark=mark)
    record = entry.pack(b"secret", "")
    return Entry.unpack(b"secret", entry.key, mark._replace(), record.tags, record.value)


@pytest.mark.parametrize(("size", "tags"), [(0, 1), (20, 4), (400, 8), (20_000, 4), (400, 100)])
def test_memory_really_takes_no_more_bytes_than_it_is_given(process, size, tags):
    process.memory.poll()
    mark, _ = process.store.fetch([])
    tracemalloc.start()
    try:
        for number in range(6 * LIMIT // (size + 1000 + 300 * tags)):
            process.memory.admit([fetched(number, size, tags, mark)])
        gc.collect()
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert LIMIT / 2 < used <= LIMIT


def test_an_entry_that_is_not_read_again_goes_first(process):
    hot, cold, *rest = shops_of(LIMIT // 6, 8)
    process.remember(hot)
    process.get(cold)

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
    pks = shops_of(LIMIT // 6, 5)

    for sold in range(3):
        Shop.objects.update(sold=sold)
        process.remember(*pks)
