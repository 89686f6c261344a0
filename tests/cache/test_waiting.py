"""P2: waiters are woken, a dead rebuilder is replaced, and no wait outlasts the deadline."""

from itertools import count

import pytest
from django.db import OperationalError

from shops.cache import Unavailable
from shops.cache.engine.flights import Flights
from shops.cache.redis import locks
from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import key, name_of, rename, script
from tests.factories import ShopFactory
from tests.servers import wait_until


@pytest.fixture
def held_load(shop, spawn, pause):
    """This process holds the shop's lock and is loading it."""
    gate = pause(Query, "rows")
    gate.read = spawn(shop_cache.get, shop.pk)
    gate.reached()
    return gate


@pytest.fixture
def waiting(spawn, pause):
    """Starts a read, and holds it between joining the waiters and blocking."""

    def start(process, pk):
        gate = pause(process.wiring.client, "run", when=script("enlist"))
        gate.read = spawn(process.get, pk)
        gate.reached()
        return gate

    return start


@pytest.mark.parametrize("event", ["store", "write", "new epoch"])
def test_a_wake_up_reaches_a_waiter_that_was_about_to_block(
    shop, other, held_load, spawn, pause, event
):
    enlisted = pause(other.wiring.client, "run", when=script("enlist"))
    wait = spawn(other.wiring.locks.wait, shop_cache.key(str(shop.pk)))
    enlisted.reached()

    if event == "write":
        rename(shop)
    if event == "new epoch":
        shop_cache.invalidate_all()
    held_load.open()
    held_load.read.result()
    enlisted.open()

    assert wait.result() == "done"


def test_a_waiter_gets_the_value_without_loading(shop, other, loads, held_load, waiting):
    waiter = waiting(other, shop.pk)
    waiter.open()
    held_load.open()

    assert (name_of(waiter.read.result()), waiter.read.result().source) == ("old", "waited")
    assert len(loads) == 1


def test_waiters_block_on_one_connection_and_other_keys_still_answer(
    shop, other, held_load, spawn, redis, monkeypatch
):
    joined, wait = [], Flights._follow
    monkeypatch.setattr(Flights, "_follow", staticmethod(lambda *a: joined.append(1) or wait(*a)))
    reads = [spawn(other.get, shop.pk) for _ in range(20)]
    wait_until(lambda: len(joined) == 19)

    assert wait_until(lambda: redis.info("clients")["blocked_clients"]) == 1
    assert name_of(other.get(ShopFactory(name="another").pk)) == "another"
    held_load.open()
    assert {name_of(read.result()) for read in reads} == {"old"}


def test_a_load_that_nobody_waits_for_leaves_only_its_entry(shop, wiring, redis):
    shop_cache.get(shop.pk)

    assert redis.keys(key(wiring, "*", shop.pk)) == [key(wiring, "value", shop.pk).encode()]


def test_a_killed_rebuilder_is_replaced_when_its_lock_runs_out(shop, other, crowd, waiting, redis):
    rebuilder = crowd(shop.pk, 1)
    rebuilder.stdin.write("go\n")
    assert [rebuilder.stdout.readline() for _ in range(2)] == ["ready\n", "loading\n"]
    waiter = waiting(other, shop.pk)

    rebuilder.kill()
    rebuilder.wait()
    assert redis.pttl(key(other.wiring, "lock", shop.pk)) <= 1000
    waiter.open()

    assert waiter.read.result(10).source == "rebuilt"


def test_a_slow_rebuilder_keeps_renewing_its_lock(shop, wiring, held_load, redis):
    lock = key(wiring, "lock", shop.pk)

    for _ in range(2):
        redis.pexpire(lock, locks.LOCK_MS // 2)
        wait_until(lambda: redis.pttl(lock) > locks.LOCK_MS // 2, timeout_s=10)
    held_load.open()

    assert held_load.read.result().source == "rebuilt"


@pytest.mark.parametrize("error", [None, ZeroDivisionError()])
def test_a_load_that_outlasts_its_lock_leaves_the_next_holder_alone(
    shop, wiring, held_load, redis, error
):
    lock = key(wiring, "lock", shop.pk)
    redis.set(lock, "the next holder")

    wiring.locks.renew()
    held_load.open(error)

    assert held_load.read.exception() is error
    assert error or name_of(held_load.read.result()) == "old"
    assert (redis.get(lock), redis.ttl(lock)) == (b"the next holder", -1)
    assert not redis.exists(key(wiring, "value", shop.pk))


@pytest.fixture
def followers(shop, new_process, held_load, waiting, spawn, pause):
    """Ends the held load with an error, and gives the reads of three processes and a thread."""

    def after(error):
        waiters = [waiting(new_process(), shop.pk) for _ in range(3)]
        joined = pause(Flights, "_follow", before=True)
        neighbour = spawn(shop_cache.get, shop.pk)
        joined.reached()

        held_load.open(error)
        assert held_load.read.exception()
        for gate in [joined, *waiters]:
            gate.open()
        return [neighbour, *(waiter.read for waiter in waiters)]

    return after


def test_a_load_that_loses_the_database_frees_its_lock_and_its_waiters_do_not_retry(
    shop, wiring, loads, followers, redis
):
    for read in followers(OperationalError("gone")):
        assert isinstance(read.exception(), Unavailable)

    assert len(loads) == 1
    assert not redis.exists(key(wiring, "lock", shop.pk))
    assert shop_cache.get(shop.pk).source == "rebuilt"


def test_any_other_error_of_a_load_stays_with_its_caller(shop, wiring, followers, redis):
    assert [name_of(read.result()) for read in followers(ZeroDivisionError())] == ["old"] * 4
    assert not redis.exists(key(wiring, "lock", shop.pk))


def test_one_waiter_takes_over_a_load_that_was_interrupted(loads, followers):
    assert [name_of(read.result()) for read in followers(KeyboardInterrupt())] == ["old"] * 4
    assert len(loads) == 2


def test_a_reader_of_a_key_that_is_always_rewritten_stops_waiting(shop, other, redis, monkeypatch):
    lock, run, sales = key(other.wiring, "lock", shop.pk), other.wiring.client.run, count(1)

    def overtaken(name, *args, **options):
        """Each load that this reader waits for is overtaken by a write, and another begins."""
        reply = run(name, *args, **options)
        if name == "enlist" and (sold := next(sales)) < 10:
            Shop.objects.update(sold=sold)
            redis.xadd(key(other.wiring, "waiters", shop.pk), {"why": "done"})
            redis.set(lock, "the next loader")
        return reply

    monkeypatch.setattr(other.wiring.client, "run", overtaken)
    redis.set(lock, "the first loader")

    assert other.get(shop.pk).data["sold"] == 2
    assert redis.get(lock) == b"the next loader"


def test_a_key_whose_loads_are_always_refused_takes_no_lock_until_one_is_stored(
    shop, wiring, redis, monkeypatch, spawn
):
    locked, rows = [], Query.rows

    def overtaken(*args):
        locked.append(redis.exists(key(wiring, "lock", shop.pk)))
        found = rows(*args)
        if len(locked) < 5:
            spawn(rename, shop).result()
        return found

    monkeypatch.setattr(Query, "rows", overtaken)

    assert [shop_cache.get(shop.pk).source for _ in range(5)] == ["bypass"] * 4 + ["rebuilt"]
    rename(shop)
    shop_cache.get(shop.pk)

    assert locked == [1, 1, 1, 0, 0, 1]


def test_a_key_written_during_every_load_costs_a_reader_one_load(shop, loads, monkeypatch, spawn):
    load = Query.rows
    monkeypatch.setattr(Query, "rows", lambda *a: (load(*a), spawn(rename, shop).result())[0])

    assert [name_of(shop_cache.get(shop.pk)) for _ in range(3)] == ["old", "new", "new"]
    assert len(loads) == 3


def test_a_wait_for_another_process_ends_at_the_deadline(shop, settings, new_process, redis):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 0.2}
    process = new_process()
    redis.set(key(process.wiring, "lock", shop.pk), "a holder that never ends")

    with pytest.raises(Unavailable, match="still loading"):
        process.get(shop.pk)


def test_a_wait_for_another_thread_ends_at_the_deadline(shop, settings, spawn, pause):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 0.2}
    load = pause(Query, "rows")
    slow = spawn(shop_cache.get, shop.pk)
    load.reached()

    with pytest.raises(Unavailable, match="deadline"):
        shop_cache.get(shop.pk)

    load.open()
    assert slow.result().source == "rebuilt"


def test_a_lock_that_another_program_left_without_an_expiry_runs_out(
    shop, other, redis, monkeypatch
):
    monkeypatch.setattr(locks, "LOCK_MS", 50)
    redis.set(key(other.wiring, "lock", shop.pk), "for ever")

    assert name_of(other.get(shop.pk)) == "old"
