"""get_many and warm keep the promises of get, at the cost of one."""

import pytest
from django.db.backends.utils import CursorWrapper

from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import key, name_of, rename, script
from tests.factories import CategoryFactory

pytestmark = pytest.mark.usefixtures("no_timer")


def make(count):
    category = CategoryFactory()
    return Shop.objects.bulk_create(
        Shop(pk=pk, name=str(pk), category=category) for pk in range(1, count + 1)
    )


def names(entries):
    return [name_of(entry) for entry in entries]


def test_a_batch_answers_in_the_order_asked_from_every_tier(other, loads):
    make(3)
    shop_cache.get(1)
    other.get(2)

    entries = shop_cache.get_many([3, "001", 404, 2, "x", 3])

    assert names(entries) == ["3", "1", None, "2", None, "3"]
    assert [each.source for each in entries[:4]] == ["rebuilt", "memory", "rebuilt", "redis"]
    assert loads[2:] == [[3, 404]]
    assert shop_cache.get_many([]) == []


@pytest.mark.parametrize("count", [2, 200])
def test_a_cold_batch_takes_one_query_and_four_round_trips(other, monkeypatch, count):
    make(count)
    other.get(0)
    queries, execute = [], CursorWrapper.execute
    monkeypatch.setattr(CursorWrapper, "execute", lambda *a: queries.append(a[1]) or execute(*a))
    scripts, run = [], other.wiring.client.run
    monkeypatch.setattr(
        other.wiring.client, "run", lambda *a, **k: scripts.append(a[0]) or run(*a, **k)
    )

    assert len(other.get_many(range(1, count + 1))) == count

    assert len(queries) == 1
    assert len([name for name in scripts if name in {"fetch", "acquire", "store", "release"}]) <= 4


def test_a_write_during_a_batch_refuses_only_its_own_row(other, spawn, pause):
    shops = make(3)
    load = pause(Query, "rows")
    batch = spawn(other.get_many, [1, 2, 3])
    load.reached()

    rename(shops[1])
    load.open()

    assert [each.source for each in batch.result()] == ["rebuilt", "bypass", "rebuilt"]
    assert names(other.get_many([1, 2, 3])) == ["1", "new", "3"]


@pytest.mark.parametrize("where", ["another process", "this process"])
def test_overlapping_batches_load_each_row_once(other, new_process, loads, spawn, pause, where):
    make(4)
    first_load = pause(Query, "rows")
    first = spawn(other.get_many, [1, 2, 3])
    first_load.reached()

    second_load = pause(Query, "rows")
    second = spawn((other if where == "this process" else new_process()).get_many, [4, 3, 2])
    second_load.reached()
    second_load.open()
    first_load.open()

    assert (names(first.result()), names(second.result())) == (["1", "2", "3"], ["4", "3", "2"])
    assert loads == [[1, 2, 3], [4]]


def test_a_batch_holds_no_lock_while_it_waits(other, redis, spawn, pause):
    make(2)
    redis.set(key(other.wiring, "lock", 2), "a batch that wants 1 too")
    waiting = pause(other.wiring.client, "run", when=script("enlist"))
    batch = spawn(other.get_many, [1, 2])
    waiting.reached()

    assert not redis.exists(key(other.wiring, "lock", 1))
    assert shop_cache.get(1).source == "redis"
    redis.delete(key(other.wiring, "lock", 2))
    waiting.open()
    assert names(batch.result()) == ["1", "2"]


def test_many_batches_in_opposite_orders_all_finish(new_process, loads, spawn):
    make(40)
    processes = [new_process() for _ in range(3)]
    asked = [list(range(start, start + 20))[:: (-1) ** start] for start in range(1, 19)]

    batches = [spawn(processes[i % 3].get_many, pks) for i, pks in enumerate(asked)]

    assert [names(each.result()) for each in batches] == [list(map(str, pks)) for pks in asked]
    assert sorted(pk for pks in loads for pk in pks) == list(range(1, 38))


def test_warming_loads_again_a_row_that_was_written_meanwhile(other, spawn, pause):
    shops = make(2)
    load = pause(Query, "rows")
    warming = spawn(shop_cache.warm, [1, 2, 404])
    load.reached()

    rename(shops[0])
    load.open()

    assert warming.result() == 2
    entries = other.get_many([1, 2])
    assert (names(entries), {each.source for each in entries}) == (["new", "2"], {"redis"})


@pytest.mark.parametrize("method", ["get_many", "warm", "invalidate"])
def test_a_string_is_not_taken_for_a_list_of_ids(method):
    with pytest.raises(TypeError, match="not the string '12'"):
        getattr(shop_cache, method)("12")
