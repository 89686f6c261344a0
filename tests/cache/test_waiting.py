"""P2: waiters are woken, a dead rebuilder is replaced, and no wait outlasts the deadline."""

from itertools import count
from time import monotonic

import pytest
from django.db import OperationalError

from shops.cache import Unavailable
from shops.cache.payloads.payload import Payload
from shops.cache.reading.flights import Flight
from shops.cache.storage import store
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import key, name_of, rename, script
from tests.factories import ShopFactory
from tests.servers import wait_until


@pytest.fixture
def held_load(shop, spawn, pause):
    """This process holds the shop's lock and is loading it."""
    gate = pause(Payload, "load")
    gate.read = spawn(shop_cache.get, shop.pk)
    gate.reached()
    return gate


@pytest.fixture
def waiting(spawn, pause):
    """Starts a read, and holds it between joining the waiters and blocking."""

    def start(process, pk):
        gate = pause(process.store, "run", when=script("enlist"))
        gate.read = spawn(process.get, pk)
        gate.reached()
        return gate

    return start


@pytest.mark.parametrize(
    ("event", "word"), [("store", "done"), ("write", "changed"), ("new epoch", "changed")]
)
def test_a_wake_up_reaches_a_waiter_that_was_about_to_block(
    shop, other, held_load, spawn, pause, event, word
):
    enlisted = pause(other.store, "run", when=script("enlist"))
    wait = spawn(other.store.wait, shop_cache.ids.name(shop.pk))
    enlisted.reached()

    if event == "write":
        rename(shop)
    else:
        if event == "new epoch":
            shop_cache.invalidate_all()
        held_load.open()
        held_load.read.result()
    enlisted.open()

    assert wait.result() == word


def test_a_waiter_gets_the_value_without_loading(shop, other, loads, held_load, waiting):
    waiter = waiting(other, shop.pk)
    waiter.open()
    held_load.open()

    assert (name_of(waiter.read.result()), waiter.read.result().source) == ("old", "waited")
    assert len(loads) == 1


def test_waiters_block_on_one_connection_and_other_keys_still_answer(
    shop, other, held_load, spawn, redis, monkeypatch
):
    joined, wait = [], Flight.wait
    monkeypatch.setattr(Flight, "wait", lambda *args: joined.append(1) or wait(*args))
    reads = [spawn(other.get, shop.pk) for _ in range(20)]
    wait_until(lambda: len(joined) == 19)

    assert wait_until(lambda: redis.info("clients")["blocked_clients"]) == 1
    assert name_of(other.get(ShopFactory(name="another").pk)) == "another"
    held_load.open()
    assert {name_of(read.result()) for read in reads} == {"old"}


def test_a_load_that_nobody_waits_for_leaves_only_its_entry(shop, runtime, redis):
    shop_cache.get(shop.pk)

    assert redis.keys(key(runtime, "*", shop.pk)) == [key(runtime, "entry", shop.pk).encode()]


def test_a_killed_rebuilder_is_replaced_when_its_lock_runs_out(shop, other, crowd, waiting, redis):
    rebuilder = crowd(shop.pk, 1)
    rebuilder.stdin.write("go\n")
    assert [rebuilder.stdout.readline() for _ in range(2)] == ["ready\n", "loading\n"]
    waiter = waiting(other, shop.pk)

    rebuilder.kill()
    rebuilder.wait()
    assert redis.pttl(key(other.runtime, "lock", shop.pk)) <= 1000
    waiter.open()

    assert waiter.read.result(10).source == "rebuilt"


def test_a_slow_rebuilder_keeps_renewing_its_lock(shop, runtime, held_load, redis):
    lock = key(runtime, "lock", shop.pk)

    for _ in range(2):
        redis.pexpire(lock, store.LOCK_MS // 2)
        wait_until(lambda: redis.pttl(lock) > store.LOCK_MS // 2, timeout_s=10)
    held_load.open()

    assert held_load.read.result().source == "rebuilt"


@pytest.mark.parametrize("error", [None, ZeroDivisionError()])
def test_a_load_that_outlasts_its_lock_leaves_the_next_holder_alone(
    shop, runtime, held_load, redis, error
):
    lock = key(runtime, "lock", shop.pk)
    redis.set(lock, "the next holder")

    runtime.locks.renew()
    held_load.open(error)

    assert held_load.read.exception() is error
    assert error or name_of(held_load.read.result()) == "old"
    assert (redis.get(lock), redis.ttl(lock)) == (b"the next holder", -1)
    assert not redis.exists(key(runtime, "entry", shop.pk))


@pytest.mark.parametrize("error", [OperationalError("gone"), ZeroDivisionError()])
def test_a_loader_that_raises_frees_its_lock_and_its_waiters_do_not_retry(
    shop, runtime, new_process, loads, held_load, waiting, spawn, pause, redis, error
):
    waiters = [waiting(new_process(), shop.pk) for _ in range(3)]
    joined = pause(Flight, "wait", before=True)
    neighbour = spawn(shop_cache.get, shop.pk)
    joined.reached()
    joined.open()

    held_load.open(error)
    assert held_load.read.exception()
    assert not redis.exists(key(runtime, "lock", shop.pk))
    for waiter in waiters:
        waiter.open()

    for read in [neighbour, *(waiter.read for waiter in waiters)]:
        assert isinstance(read.exception(), Unavailable)
    assert len(loads) == 1
    assert shop_cache.get(shop.pk).source == "rebuilt"


def test_a_reader_of_a_key_that_is_always_rewritten_stops_waiting(shop, other, redis, monkeypatch):
    lock, run, sales = key(other.runtime, "lock", shop.pk), other.store.run, count(1)

    def overtaken(name, *args):
        """Each load that this reader waits for is overtaken by a write, and another begins."""
        reply = run(name, *args)
        if name == "enlist" and (sold := next(sales)) < 10:
            Shop.objects.update(sold=sold)
            redis.set(lock, "the next loader")
        return reply

    monkeypatch.setattr(other.store, "run", overtaken)
    redis.set(lock, "the first loader")
    entry = other.get(shop.pk)

    assert (entry.source, entry.data["sold"]) == ("bypass", 2)
    assert not redis.exists(key(other.runtime, "entry", shop.pk))


def test_a_key_written_during_every_load_costs_a_reader_one_load(shop, loads, monkeypatch, spawn):
    load = Payload.load
    monkeypatch.setattr(Payload, "load", lambda *a: (load(*a), spawn(rename, shop).result())[0])

    assert [name_of(shop_cache.get(shop.pk)) for _ in range(3)] == ["old", "new", "new"]
    assert len(loads) == 3


def test_a_wait_for_another_process_ends_at_the_deadline(shop, settings, new_process, redis):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 0.2}
    process = new_process()
    redis.set(key(process.runtime, "lock", shop.pk), "a holder that never ends")

    with pytest.raises(Unavailable, match="still loading"):
        process.get(shop.pk)


def test_a_wait_for_another_thread_ends_at_the_deadline():
    with pytest.raises(Unavailable, match="deadline"):
        Flight().wait(monotonic() + 0.01)


def test_a_wait_for_a_load_ends_at_the_deadline(shop, settings, pause):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 0.2}
    pause(Payload, "load", before=True)

    with pytest.raises(Unavailable, match="in time"):
        shop_cache.get(shop.pk)
