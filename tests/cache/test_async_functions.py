"""@cached on an async function."""

import asyncio
import threading
from contextlib import suppress
from functools import cache, wraps

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import transaction

from shops.cache import Entry, cached
from shops.cache.engine import memory
from shops.cache.engine.flights import Flights
from shops.cache.reads.read_set import ReadSet
from shops.cache.redis.store import Mark
from shops.cache.sources import awaiting
from shops.models import Shop
from tests.cache.support import PATIENCE_S, counted, rename
from tests.factories import ShopFactory
from tests.servers import wait_until

pytestmark = pytest.mark.usefixtures("no_timer")


def on_a_loop(test):
    """As Django runs an async test: the ORM's thread is the test's own."""

    async def bounded(**fixtures):
        async with asyncio.timeout(PATIENCE_S):
            await test(**fixtures)

    return wraps(test)(lambda **fixtures: async_to_sync(bounded)(**fixtures))


async def name_in_database(pk):
    return (await Shop.objects.aget(pk=pk)).name


@pytest.fixture
def name():
    return counted(name_in_database)


@pytest.fixture
def held():
    """A function whose loads wait for `go` once they have read the shop."""

    @counted
    async def function(pk):
        try:
            found = await name_in_database(pk)
            function.loading.set()
            await function.go.wait()
            return found
        finally:
            function.ended.set()

    function.loading, function.go, function.ended = (asyncio.Event() for _ in range(3))
    return function


@on_a_loop
async def test_a_result_is_loaded_once_for_all_processes_until_a_write(shop, other, name):
    assert [await name(shop.pk), await name(pk=shop.pk)] == ["old"] * 2
    with other.acting():
        assert (await name(shop.pk), len(name.runs)) == ("old", 1)

    await Shop.objects.aupdate(name="new")

    with other.acting():
        assert await name(shop.pk) == "new"
    assert (await name(shop.pk), len(name.runs)) == ("new", 2)


def test_a_hit_from_memory_awaits_nothing_and_so_takes_no_thread(shop, name, wiring, monkeypatch):
    async_to_sync(name)(shop.pk)
    monkeypatch.setattr(memory, "LEASE_S", 3600)
    monkeypatch.setattr(memory, "sleep", lambda _: None)  # Or the next write would wait it out.
    wiring.memory.poll()
    monkeypatch.setattr(wiring.client, "attempt", None)

    with pytest.raises(StopIteration, match="old"):
        name(shop.pk).send(None)


@on_a_loop
async def test_an_exception_is_the_functions_own_and_is_not_cached(name):
    for _ in range(2):
        with pytest.raises(Shop.DoesNotExist):
            await name(404)

    assert len(name.runs) == 2


@on_a_loop
async def test_invalidate_drops_a_result(shop, name):
    await name(shop.pk)

    name.invalidate(shop.pk)

    assert (await name(shop.pk), len(name.runs)) == ("old", 2)


@pytest.mark.parametrize("writer", ["the transaction's thread", "another task"])
def test_a_call_in_a_transaction_sees_its_writes_and_stores_nothing(
    shop, name, wiring, spawn, monkeypatch, writer
):
    async_to_sync(name)(shop.pk)
    monkeypatch.setattr(memory, "LEASE_S", 3600)
    monkeypatch.setattr(memory, "sleep", lambda _: None)
    wiring.memory.poll()

    async def write_and_read():
        if writer == "another task":
            await asyncio.gather(Shop.objects.aupdate(name="new"))
        return await name(shop.pk)

    @transaction.atomic
    def request():
        if writer != "another task":
            rename(shop)
        seen = async_to_sync(write_and_read)()
        transaction.set_rollback(True)
        return seen

    assert spawn(request).result() == "new"
    assert (async_to_sync(name)(shop.pk), len(name.runs)) == ("old", 2)


@on_a_loop
async def test_gathered_calls_share_one_load_and_leave_the_loop_and_the_orm_free(shop, held):
    calls = asyncio.gather(*(held(shop.pk) for _ in range(20)))
    await held.loading.wait()

    assert await Shop.objects.acount() == 1
    held.go.set()

    assert (await calls, len(held.runs)) == (["old"] * 20, 1)


@on_a_loop
async def test_a_caller_follows_all_that_it_gathers(shop, name):
    second, third = await sync_to_async(ShopFactory.create_batch)(2, name="old")
    plain = cached(lambda pk: Shop.objects.get(pk=pk).name)

    @counted
    async def names():
        calls = name(shop.pk), name(shop.pk), sync_to_async(plain)(second.pk)
        return await asyncio.gather(*calls, name_in_database(third.pk))

    assert [await names(), await names(), len(names.runs)] == [["old"] * 4, ["old"] * 4, 1]
    for renamed, each in enumerate([shop, second, third], 2):
        await sync_to_async(rename)(each)
        assert await names() == ["new"] * renamed + ["old"] * (4 - renamed)


def test_two_gathered_calls_that_end_at_once_leave_their_caller_the_older_mark(spawn):
    comparing, older_added = threading.Event(), threading.Event()

    class Slow(Mark):
        def __lt__(self, other):
            comparing.set()
            older_added.wait(0.1)  # Time to overtake, if it is let.
            return super().__lt__(other)

    read_set = ReadSet("default", None, Mark(b"epoch", 9))
    newer = spawn(read_set.add_entry, Entry("newer", None, "", mark=Slow(b"epoch", 8)))
    assert comparing.wait(PATIENCE_S)
    read_set.add_entry(Entry("older", None, "", mark=Mark(b"epoch", 7)))
    older_added.set()
    newer.result()

    assert read_set.mark.position == 7


@on_a_loop
async def test_more_nesting_calls_than_threads_all_finish(monkeypatch):
    monkeypatch.setattr(awaiting, "MAX_THREADS", 2)
    monkeypatch.setattr(awaiting, "_threads", cache(awaiting._threads.__wrapped__))

    @cached
    async def inner(n):
        return n

    @cached
    async def outer(n):
        return await inner(n)

    assert await asyncio.gather(*map(outer, range(6))) == list(range(6))


@on_a_loop
async def test_cancelling_a_call_cancels_its_load_and_one_waiter_takes_over(
    shop, held, monkeypatch
):
    joined, follow = [], Flights._follow
    monkeypatch.setattr(Flights, "_follow", staticmethod(lambda *a: joined.append(1) or follow(*a)))
    first = asyncio.create_task(held(shop.pk))
    await held.loading.wait()
    waiters = asyncio.gather(*(held(shop.pk) for _ in range(5)))
    await asyncio.to_thread(wait_until, lambda: len(joined) == 5)

    first.cancel()
    await held.ended.wait()
    await asyncio.to_thread(wait_until, lambda: len(joined) == 9)
    held.go.set()

    assert (await waiters, len(held.runs)) == (["old"] * 5, 2)
    assert first.cancelled()


@on_a_loop
async def test_cancelling_a_waiter_leaves_the_load_alone(shop, held, pause):
    first = asyncio.create_task(held(shop.pk))
    await held.loading.wait()
    joined = pause(Flights, "_follow", before=True)
    waiter = asyncio.create_task(held(shop.pk))
    await asyncio.to_thread(joined.reached)

    waiter.cancel()
    joined.open()
    held.go.set()

    assert (await first, await held(shop.pk), len(held.runs)) == ("old", "old", 1)
    assert waiter.cancelled()


def test_a_call_whose_loop_has_ended_leaves_no_lock(shop, name, wiring, pause, redis):
    locked = pause(wiring.rebuilder, "load", before=True)

    async def give_up():
        call = asyncio.create_task(name(shop.pk))
        await asyncio.to_thread(locked.reached)
        call.cancel()

    async_to_sync(give_up)()
    locked.open()

    wait_until(lambda: not redis.keys("*:lock:*"))
    assert (async_to_sync(name)(shop.pk), len(name.runs)) == ("old", 1)


@on_a_loop
async def test_a_caller_that_gives_up_on_a_nested_call_is_not_stored(shop, held):
    @cached
    async def name_if_quick(pk):
        call = asyncio.create_task(held(pk))
        await held.loading.wait()
        if not held.go.is_set():
            call.cancel()
        with suppress(asyncio.CancelledError):
            return await call

    assert await name_if_quick(shop.pk) is None
    held.go.set()

    assert await name_if_quick(shop.pk) == "old"


def test_a_tenant_that_only_the_orms_thread_knows_gets_its_own_result(shop, settings, other, spawn):
    tenant = threading.local()

    class Router:
        def db_for_read(self, model, **hints):
            if getattr(tenant, "is_unknown", False):
                raise LookupError("This tenant has no database.")
            return "default"

    settings.DATABASE_ROUTERS = [Router()]
    name = counted(name_in_database)
    source = name.invalidate.__self__
    assert [async_to_sync(name)(shop.pk) for _ in range(4)] == ["old"] * 4
    assert len(name.runs) == 2  # The first showed that the router matters.

    tenant.is_unknown = True
    for _ in "this process", "one that has yet to learn that":
        with pytest.raises(LookupError):
            async_to_sync(name)(shop.pk)
        source._declaration.scopes = frozenset()
    tenant.is_unknown = False
