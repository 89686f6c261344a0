"""Loads that read many things, or other entries, stay right whatever comes between their steps."""

import threading
from contextvars import ContextVar
from types import SimpleNamespace

import pytest
from rest_framework import serializers

from shops.cache import ModelCache, cached
from shops.cache.engine import memory
from shops.cache.engine.flights import Flights
from shops.cache.redis import store
from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from shops.models import Category, Shop
from tests.cache.support import PATIENCE_S, counted, name_in_database, name_of, rename, script
from tests.factories import CategoryFactory, ShopFactory
from tests.servers import free_port

pytestmark = pytest.mark.usefixtures("no_timer")


@pytest.fixture
def steps():
    """Functions for a load to call, and for a test to pause."""
    return SimpleNamespace(name=name_in_database, midway=lambda *_: None)


@pytest.mark.parametrize("moment", ["between two queries", "before the store"])
@pytest.mark.parametrize("written", ["first", "second"])
def test_a_load_is_not_stored_if_a_write_lands_during_it(
    shop, other, steps, spawn, pause, redis, moment, written
):
    shops = {"first": shop, "second": ShopFactory(name="old")}
    names = counted(lambda: {which: steps.name(each.pk) for which, each in shops.items()})
    between = moment == "between two queries"
    gate = pause(steps, "name") if between else pause(other.store, "save", before=True)
    slow = spawn(other.call, names)
    gate.reached()

    rename(shops[written])
    gate.open()
    slow.result()

    assert not redis.keys("*:value:*")
    assert names() == other.call(names) == {"first": "old", "second": "old", written: "new"}


def test_a_write_to_another_row_does_not_keep_a_load_from_being_stored(shop, steps, spawn, pause):
    name, gate = counted(lambda pk: steps.name(pk)), pause(steps, "name")
    slow = spawn(name, shop.pk)
    gate.reached()

    ShopFactory()
    gate.open()

    assert (slow.result(), name(shop.pk), len(name.runs)) == ("old", "old", 1)


@pytest.mark.parametrize("change", ["write", "new epoch"])
def test_a_load_that_read_memory_during_a_writers_wait_is_not_stored(
    shop, other, outsider, spawn, pause, monkeypatch, change
):
    shout = cached(lambda pk: name_of(shop_cache.get(pk)).upper())
    other.remember(shop.pk)
    monkeypatch.setattr(memory, "LEASE_S", 3600)
    monkeypatch.setattr(memory, "sleep", lambda _: None)
    other.memory.poll()
    waiting = pause(memory, "sleep")
    if change == "write":
        spawn(rename, shop)
    else:
        outsider().execute("UPDATE shops_shop SET name = 'new'")
        spawn(shop_cache.invalidate_all)
        # The process learns of the epoch, but not yet by a poll.
        monkeypatch.setattr(other.wiring.freshness, "_poll", lambda _: None)
    waiting.reached()

    assert other.call(shout, shop.pk) == "OLD"

    assert shout(shop.pk) == "NEW"


def test_a_load_that_waited_for_a_refused_one_does_not_store_its_value(shop, wiring, spawn, pause):
    shout = cached(lambda pk: name_of(shop_cache.get(pk)).upper())
    inner = pause(Query, "rows")
    refused = spawn(shop_cache.get, shop.pk)
    inner.reached()
    waiting = pause(wiring.client, "run", when=script("enlist"))
    outer = spawn(shout, shop.pk)
    waiting.reached()

    rename(shop)
    inner.open()
    assert refused.result().source == "bypass"
    waiting.open()
    outer.result()

    assert shout(shop.pk) == "NEW"


def test_a_load_whose_own_nested_load_was_refused_is_not_stored(shop, spawn, pause):
    shout = cached(lambda pk: name_of(shop_cache.get(pk)).upper())
    inner = pause(Query, "rows")
    outer = spawn(shout, shop.pk)
    inner.reached()

    rename(shop)
    inner.open()

    assert (outer.result(), shout(shop.pk)) == ("OLD", "NEW")


@pytest.fixture
def trim(monkeypatch):
    """Pushes every change so far out of the sorted set, by changes to categories."""

    def trim():
        monkeypatch.setattr(store, "CHANGES_KEPT", 4)
        CategoryFactory.create_batch(5)

    return trim


@pytest.fixture(params=["trimmed", "evicted", "evicted and remade"])
def lose_changes(request, trim, wiring, redis):
    def evict():
        redis.delete(changes := f"{wiring.client.prefix}changes")
        if request.param == "evicted and remade":
            redis.zadd(changes, {"a later tag": 1})

    return trim if request.param == "trimmed" else evict


def test_an_entry_is_not_served_once_its_change_is_lost(shop, other, lose_changes):
    name = cached(name_in_database)
    name(shop.pk)

    rename(shop)
    lose_changes()

    assert other.call(name, shop.pk) == "new"


def test_memory_drops_an_entry_whose_change_is_lost(shop, other, lose_changes):
    name = cached(name_in_database)
    other.call(name, shop.pk)

    rename(shop)
    lose_changes()

    assert other.call(name, shop.pk) == "new"


def test_a_load_is_not_stored_once_its_change_is_lost(shop, steps, lose_changes, spawn, pause):
    name, gate = cached(lambda pk: steps.name(pk)), pause(steps, "name")
    slow = spawn(name, shop.pk)
    gate.reached()

    rename(shop)
    lose_changes()
    gate.open()

    assert (slow.result(), name(shop.pk)) == ("old", "new")


def test_an_entry_of_quiet_tables_outlives_any_trimming(shop, other, trim, redis):
    name = counted(name_in_database)
    name(shop.pk)

    trim()

    assert (name(shop.pk), other.call(name, shop.pk), len(name.runs)) == ("old", "old", 1)
    assert redis.zcard(f"{other.wiring.client.prefix}changes") == 4 + 1  # And the epoch.


def test_a_writer_outwaits_a_poll_made_between_its_commit_and_its_invalidation(
    shop, other, wiring, long_lease, spawn, pause
):
    other.remember(shop.pk)
    committed = pause(wiring.store, "invalidate", before=True)
    write = spawn(rename, shop)
    committed.reached()

    other.memory.poll()
    committed.open()
    write.result()

    assert name_of(other.get(shop.pk)) == "new"


def test_polls_answered_out_of_order_across_a_new_epoch_skip_no_change(shop, other, spawn, pause):
    def held(name, call, *args, **options):
        gate = pause(other.store, name, **options)
        done = spawn(call, *args)
        gate.reached()
        return lambda: (gate.open(), done.result())

    other.get(0)
    shop_cache.invalidate_all()
    shop_cache.get(shop.pk)
    finish_fetch = held("fetch", other.get, shop.pk)
    finish_first_poll = held("poll", other.memory.poll, before=True)
    finish_second_poll = held("poll", other.memory.poll)
    rename(shop)
    finish_first_poll()  # It takes memory past the write.
    finish_third_poll = held("poll", other.memory.poll)
    finish_second_poll()  # It takes memory back to before the write.
    finish_fetch()
    finish_third_poll()  # It tells only of what came after the write.

    assert name_of(other.get(shop.pk)) == "new"


@pytest.fixture
def names_in():
    return counted(lambda pk: [shop.name for shop in Shop.objects.filter(category=pk)])


def test_a_row_that_moves_leaves_one_list_and_joins_another(shop, other, names_in):
    lists = [shop.category_id, *(each.pk for each in CategoryFactory.create_batch(2))]
    assert [other.call(names_in, pk) for pk in lists] == [["old"], [], []]

    Shop.objects.update(category=lists[1])

    assert [other.call(names_in, pk) for pk in lists] == [[], ["old"], []]
    assert len(names_in.runs) == 3 + 2


@pytest.mark.parametrize("arrival", ["created", "moved"])
def test_a_list_that_gets_its_first_row_during_its_load_is_not_stored_empty(
    shop, other, names_in, spawn, pause, arrival
):
    empty = CategoryFactory()
    loaded = pause(other.store, "save", before=True)
    slow = spawn(other.call, names_in, empty.pk)
    loaded.reached()

    if arrival == "created":
        ShopFactory(category=empty, name="old")
    else:
        Shop.objects.update(category=empty)
    loaded.open()

    assert (slow.result(), other.call(names_in, empty.pk)) == ([], ["old"])


@pytest.mark.parametrize("where", ["this process", "another process"])
def test_a_waiter_is_not_given_a_result_that_was_one_callers_own(
    other, wiring, spawn, pause, redis, where
):
    caller = ContextVar("caller")

    @cached
    def own_name():
        Shop.objects.update(sold=0)  # No load that writes is stored.
        return caller.get()

    def call_as(name):
        caller.set(name)
        return own_name()

    loading = pause(wiring.rebuilder, "load", before=True)  # So the load begins after the waiter.
    first = spawn(call_as, "first")
    loading.reached()
    if where == "this process":
        waiting, second = pause(Flights, "_follow", before=True), spawn(call_as, "second")
    else:
        waiting = pause(other.wiring.client, "run", when=script("enlist"))
        second = spawn(other.call, call_as, "second")
    waiting.reached()
    loading.open()
    assert first.result() == "first"
    waiting.open()

    assert second.result() == "second"
    assert not redis.keys("*:value:*")


def test_a_key_that_cannot_be_stored_takes_no_lock_for_a_while(redis):
    @cached
    def locks_held():
        Shop.objects.update(sold=0)
        return len(redis.keys("*:lock:*"))

    assert [locks_held(), locks_held()] == [1, 0]


@pytest.fixture(params=["one process", "two processes", "no Redis"])
def callers(request, live_cache, new_process, settings):
    """Two ways to make a call. A wait in a circle would outlast the test's patience."""
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 4 * PATIENCE_S}
    if request.param == "no Redis":
        location = f"redis://127.0.0.1:{free_port()}/0"
        settings.CACHES = {"default": settings.CACHES["default"] | {"LOCATION": location}}
    first = new_process()
    return first.call, (new_process() if request.param == "two processes" else first).call


@pytest.fixture
def cache_with(live_cache):
    """Declares a ModelCache of categories whose field `extra` calls this with the row's id."""

    def declare(extra):
        class Serializer(serializers.ModelSerializer):
            extra = serializers.SerializerMethodField()

            class Meta:
                model, fields = Category, ["id", "extra"]

            def get_extra(self, row):
                return extra(row.pk)

        return ModelCache(Serializer)

    for pk in range(1, 5):
        CategoryFactory(pk=pk)
    return declare


def extras(entries):
    return [entry.data["extra"] for entry in entries]


def test_a_batch_whose_row_shows_another_of_its_rows_does_not_wait_for_itself(
    callers, cache_with, spawn
):
    rows = cache_with(lambda pk: rows.get(2).data["id"] if pk == 1 else None)

    assert extras(spawn(callers[0], rows.get_many, [1, 2]).result(PATIENCE_S)) == [2, None]


def test_two_batches_that_each_show_a_row_of_the_other_both_finish(callers, cache_with, spawn):
    shown, loading = {1: 4, 3: 2}, [threading.Event(), threading.Event()]

    def extra(pk):
        if pk in shown:
            loading[pk // 2].set()
            assert all(each.wait(PATIENCE_S) for each in loading)
            return rows.get(shown[pk]).data["id"]

    rows = cache_with(extra)
    batches = spawn(callers[0], rows.get_many, [1, 2]), spawn(callers[1], rows.get_many, [3, 4])

    assert [extras(each.result(PATIENCE_S)) for each in batches] == [[4, None], [2, None]]


def test_a_function_and_a_batch_that_each_need_the_other_both_finish(
    callers, cache_with, steps, spawn, pause
):
    @cached
    def first_id():
        steps.midway("function")
        return rows.get(1).data["id"]

    rows = cache_with(lambda pk: (steps.midway("batch"), first_id())[1] if pk == 2 else None)
    gates = [pause(steps, "midway", when=name.__eq__) for name in ("function", "batch")]
    function, batch = spawn(callers[0], first_id), spawn(callers[1], rows.get_many, [1, 2])
    for gate in gates:
        gate.reached()
    for gate in gates:
        gate.open()

    assert (function.result(PATIENCE_S), extras(batch.result(PATIENCE_S))) == (1, [None, 1])


def test_a_nested_read_does_not_wait_for_a_batch_that_waits_for_its_caller(
    cache_with, steps, spawn, pause, settings, new_process
):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 4 * PATIENCE_S}
    process, elsewhere = new_process(), new_process()

    @cached
    def first_id():
        steps.midway()
        return rows.get(1).data["id"]

    rows = cache_with(lambda pk: first_id() if pk == 2 else None)
    loading = pause(steps, "midway")
    function = spawn(process.call, first_id)
    loading.reached()
    row_waits = pause(elsewhere.wiring.locks, "wait", before=True)
    spawn(elsewhere.call, rows.get, 2)
    row_waits.reached()
    batch_waits = pause(process.wiring.locks, "wait", before=True)
    batch = spawn(process.call, rows.get_many, [1, 2])
    batch_waits.reached()

    rows.invalidate([1])  # Which the batch has stored, and still leads.
    for gate in loading, row_waits, batch_waits:
        gate.open()

    assert (function.result(PATIENCE_S), extras(batch.result(PATIENCE_S))) == (1, [None, 1])


def test_a_function_that_calls_itself_with_the_same_arguments_does_not_wait_for_itself(
    callers, spawn
):
    attempts = []

    @cached
    def retried():
        attempts.append(1)
        return retried() if len(attempts) == 1 else "done"

    assert spawn(callers[0], retried).result(PATIENCE_S) == "done"


@pytest.mark.parametrize("where", ["one process", "two processes"])
def test_two_loads_that_a_write_has_made_call_each_other_both_finish(
    shop, settings, new_process, steps, spawn, pause, where
):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 0.4}
    first, second = ShopFactory(pk=101, sold=102), ShopFactory(pk=102, sold=0)

    @cached
    def chain(pk):
        """Each shop's `sold` names the next."""
        following = Shop.objects.get(pk=pk).sold
        steps.midway(pk)
        return [pk, *(chain(following) if following else ())]

    process = new_process()
    gates = [pause(steps, "midway", when=each.pk.__eq__) for each in (first, second)]
    before = spawn(process.call, chain, 101)
    gates[0].reached()
    Shop.objects.bulk_update([Shop(pk=101, sold=0), Shop(pk=102, sold=101)], ["sold"])
    after = spawn((process if where == "one process" else new_process()).call, chain, 102)
    gates[1].reached()
    for gate in gates:
        gate.open()

    assert before.result(PATIENCE_S) == [101, 102, 101]
    assert after.result(PATIENCE_S) == [102, 101]
    assert (chain(101), chain(102)) == ([101], [102, 101])
