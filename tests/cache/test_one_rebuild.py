"""P1: any number of concurrent readers of a cold key cause one database load."""

import multiprocessing
from collections import Counter

import pytest
from django.db import connections
from django_redis.cache import RedisCache

from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from tests.cache.support import key, name_of, rename, script
from tests.factories import ShopFactory


def test_64_readers_in_4_processes_cause_one_load(shop, crowd):
    processes = [crowd(shop.pk, 16) for _ in range(4)]
    assert [each.stdout.readline() for each in processes] == ["ready\n"] * 4

    for each in processes:
        each.stdin.write("go\n")
    states = Counter(each.stdout.readline().strip() for each in processes)
    assert states == {"loading": 1, "blocked": 3}
    for each in processes:
        each.stdin.close()

    lines = Counter(line.strip() for each in processes for line in each.stdout)
    assert (lines["loading"], lines["rebuilt old"]) == (0, 1)
    assert sum(times for line, times in lines.items() if line.endswith(" old")) == 64


def test_a_value_comes_from_the_database_then_memory_then_redis(shop, other, loads):
    shop_cache.get(0)
    other.get(0)
    loads.clear()

    assert [shop_cache.get(shop.pk).source for _ in range(2)] == ["rebuilt", "memory"]
    assert [other.get(shop.pk).source for _ in range(2)] == ["redis", "memory"]
    assert loads == [[shop.pk]]


def test_the_load_runs_under_the_django_redis_lock(shop, wiring, redis, spawn, pause, monkeypatch):
    locks, lock = [], RedisCache.lock

    def noted(*args, **options):
        locks.append(lock(*args, **options))
        return locks[-1]

    monkeypatch.setattr(RedisCache, "lock", noted)
    load = pause(Query, "rows", before=True)
    read = spawn(shop_cache.get, shop.pk)
    load.reached()

    (taken,) = locks
    assert taken.name == key(wiring, "lock", shop.pk)
    assert taken.owned()
    assert redis.pttl(taken.name) > 0
    load.open()
    assert read.result().source == "rebuilt"
    assert not taken.locked()


def test_a_reader_that_gets_the_lock_after_the_store_does_not_load(
    shop, other, loads, spawn, pause
):
    missed = pause(other.wiring.locks, "take", before=True)
    late = spawn(other.get, shop.pk)
    missed.reached()

    shop_cache.get(shop.pk)
    missed.open()

    assert name_of(late.result()) == "old"
    assert len(loads) == 1


def test_a_lock_taken_for_nothing_is_released(shop, other, redis, spawn, pause):
    missed = pause(other.wiring.client, "run", when=script("fetch"))
    late = spawn(other.get, shop.pk)
    missed.reached()
    shop_cache.get(shop.pk)
    missed.open()
    late.result()

    assert not redis.exists(key(other.wiring, "lock", shop.pk))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_trusts_no_flight_lock_or_memory_of_its_parent(
    shop, no_timer, spawn, pause, monkeypatch
):
    loading = ShopFactory(name="loading")
    for _ in range(3):
        shop_cache.get(shop.pk)
    load = pause(Query, "rows")
    in_flight = spawn(shop_cache.get, loading.pk)
    load.reached()
    fork = multiprocessing.get_context("fork")
    ours, theirs = fork.Pipe()

    def child():
        theirs.recv()
        theirs.send([shop_cache.get(each.pk).source for each in (shop, loading)])
        rename(shop, "by the child")
        theirs.send("written")

    connections.close_all()  # As every forking server does.
    process = fork.Process(target=child, daemon=True)
    process.start()
    try:
        load.open()
        assert in_flight.result().source == "rebuilt"
        ours.send("go")

        assert ours.poll(20)
        assert ours.recv() == ["redis", "redis"]
        assert ours.poll(20)
        assert name_of(shop_cache.get(shop.pk)) == "by the child"
    finally:
        process.kill()
        process.join()
