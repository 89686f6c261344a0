"""mutex and deferred_invalidation."""

import weakref
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress

import pytest
from django.db import transaction

from shops.cache import Unavailable, deferred_invalidation, mutex
from shops.cache.errors import RedisDown
from tests.cache.support import backlog, name_of, rename, script

pytestmark = pytest.mark.usefixtures("no_timer")

NAME = "mutex:offer%3A7"


def enter(name="offer:7", wait_s=30):
    with mutex(name, wait_s=wait_s):
        return "entered"


def can_take(process):
    with process.wiring.locks.take([NAME]) as hold:
        return hold.names == [NAME]


def test_the_mutex_keeps_out_other_threads_and_processes_until_it_is_left(other, spawn):
    with mutex("offer:7", wait_s=1):
        assert isinstance(spawn(enter, "offer:7", 0.01).exception(), Unavailable)
        assert not can_take(other)
        assert spawn(enter, "offer:8").result() == "entered"

    assert can_take(other)


def test_a_waiter_enters_when_another_process_leaves(other, wiring, spawn, pause):
    with other.wiring.locks.take([NAME]):
        waiting = pause(wiring.client, "run", when=script("enlist"))
        waiter = spawn(enter)
        waiting.reached()
        waiting.open()
        assert not waiter.done()

    assert waiter.result() == "entered"


def test_leaving_wakes_the_waiters_of_other_processes(other, spawn, pause):
    with mutex("offer:7", wait_s=1):
        waiting = pause(other.wiring.client, "run", when=script("enlist"))
        waiter = spawn(other.wiring.locks.wait, NAME)
        waiting.reached()
    waiting.open()

    assert waiter.result() == "done"


def test_the_wait_for_another_process_is_bounded(other):
    with other.wiring.locks.take([NAME]), pytest.raises(Unavailable, match="offer:7 stayed"):
        enter(wait_s=0.05)

    assert enter(wait_s=0) == "entered"


@pytest.mark.parametrize("error", [ZeroDivisionError, RedisDown])
def test_an_error_in_the_block_comes_out_and_frees_the_mutex(error):
    with pytest.raises(error), mutex("offer:7", wait_s=1):
        raise error

    assert enter(wait_s=0) == "entered"


def test_the_mutex_is_renewed_while_it_is_held(wiring, pause):
    renewal = pause(
        wiring.client, "run", when=lambda *args: args[:2] == ("renew", [f"lock:{NAME}"])
    )
    with mutex("offer:7", wait_s=1):
        renewal.reached()


def test_without_redis_it_admits_one_thread_of_the_process(wiring, spawn, pause):
    pause(wiring.locks, "_acquire", before=True).open(RedisDown())

    with mutex("offer:7", wait_s=1):
        assert isinstance(spawn(enter, "offer:7", 0.01).exception(), Unavailable)


def test_two_threads_that_come_first_at_once_share_one_local_lock(wiring, spawn, pause):
    wiring.client.outage.begin("Only the local lock is left.")
    making = pause(weakref, "KeyedRef", before=True, when=lambda *args: args[-1] == "offer:7")
    inside = pause(wiring.locks, "take", before=True)
    entries = [spawn(enter, "offer:7", 0)]
    making.reached()

    entries.append(spawn(enter, "offer:7", 0))
    wait(entries, 0.1)  # Time to overtake, if it is let.
    making.open()

    done, _ = wait(entries, 30, FIRST_COMPLETED)
    assert isinstance(done.pop().exception(), Unavailable)
    inside.open()


def test_commits_in_the_block_are_drained_once_at_its_end(shop, other, wiring, monkeypatch):
    other.remember(shop.pk)
    settled, settle = [], wiring.writer.settle
    monkeypatch.setattr(wiring.writer, "settle", lambda *args: settled.append(settle(*args)))

    with deferred_invalidation():
        rename(shop, "first")
        with deferred_invalidation(), transaction.atomic():
            rename(shop)
        assert settled == []
        assert backlog() >= 2

    assert len(settled) == 1
    assert name_of(other.get(shop.pk)) == "new"


def test_commits_before_an_error_in_the_block_are_drained(shop, other):
    other.remember(shop.pk)

    with suppress(ZeroDivisionError), deferred_invalidation():
        rename(shop)
        raise ZeroDivisionError

    assert name_of(other.get(shop.pk)) == "new"


def test_a_block_inside_a_transaction_leaves_the_drain_to_the_commit(shop, other):
    other.remember(shop.pk)

    with transaction.atomic(), deferred_invalidation():
        rename(shop)

    assert name_of(other.get(shop.pk)) == "new"


def test_one_threads_block_defers_nothing_for_another(shop, other, spawn):
    other.remember(shop.pk)

    with deferred_invalidation():
        spawn(rename, shop).result()
        assert name_of(other.get(shop.pk)) == "new"
