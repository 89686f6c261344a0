"""P3: no read that starts after a write has returned gets older data, in any process."""

import sys
import time

import pytest
from django.db import transaction

from shops.cache.engine import memory
from shops.cache.engine.flights import Flights
from shops.cache.redis import store
from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import backlog, key, name_of, rename, script
from tests.factories import ShopFactory

pytestmark = pytest.mark.usefixtures("no_timer")


def test_a_load_that_a_write_overtook_is_not_stored(shop, other, spawn, pause):
    load = pause(Query, "rows")
    slow = spawn(other.get, shop.pk)
    load.reached()

    rename(shop)
    load.open()

    assert (name_of(slow.result()), slow.result().source) == ("old", "bypass")
    assert name_of(shop_cache.get(shop.pk)) == name_of(other.get(shop.pk)) == "new"


def test_a_load_from_before_a_new_epoch_is_not_stored(shop, other, spawn, pause, outsider, redis):
    load = pause(Query, "rows")
    slow = spawn(other.get, shop.pk)
    load.reached()

    outsider().execute("UPDATE shops_shop SET name = 'new'")
    shop_cache.invalidate_all()
    load.open()

    assert slow.result().source == "bypass"
    assert not redis.exists(key(other.wiring, "value", shop.pk))
    assert name_of(other.get(shop.pk)) == "new"


@pytest.mark.parametrize("step", ["load", "fetch", "save"])
def test_a_reader_shares_no_work_from_before_a_write(shop, other, spawn, pause, step):
    locking = pause(other.wiring.locks, "take", before=True)
    spawn(other.get, shop.pk)
    locking.reached()
    if step == "fetch":  # What it fetches once it has the lock is shared too.
        shop_cache.get(shop.pk)
    earlier = pause(Query, "rows") if step == "load" else pause(other.store, step)
    locking.open()
    earlier.reached()

    rename(shop)
    joined = pause(Flights, "_follow", before=True)
    later = spawn(other.get, shop.pk)
    joined.reached()
    joined.open()
    earlier.open()

    assert name_of(later.result()) == "new"


@pytest.mark.parametrize("step", ["fetch", "save"])
def test_a_value_does_not_enter_memory_after_its_change_was_announced(
    shop, other, spawn, pause, step
):
    if step == "fetch":
        shop_cache.get(shop.pk)
    answer = pause(other.store, step)
    slow = spawn(other.get, shop.pk)
    answer.reached()

    rename(shop)
    other.memory.poll()
    answer.open()

    assert name_of(slow.result()) == "old"
    assert name_of(other.get(shop.pk)) == "new"


@pytest.mark.parametrize("loss", ["trimmed", "evicted", "overwritten", "remade", "far behind"])
def test_a_process_that_lost_its_place_in_the_changes_drops_what_they_may_have_changed(
    shop, other, redis, monkeypatch, loss
):
    other.remember(shop.pk)
    changes = f"{other.wiring.client.prefix}changes"
    if loss == "trimmed":
        monkeypatch.setattr(store, "CHANGES_KEPT", 2)
    if loss == "far behind":
        monkeypatch.setattr(store, "TAGS_PER_POLL", 2)

    rename(shop)
    if loss in {"evicted", "remade"}:
        redis.delete(changes)
    if loss == "remade":
        redis.zadd(changes, {"another": 1})
    if loss == "overwritten":
        redis.set(changes, "not a sorted set")
    shop_cache.invalidate([0, -1, -2])

    assert name_of(other.get(shop.pk)) == "new"


@pytest.mark.parametrize("damage", [("DEL",), ("SET", "x"), ("HSET", "position", "x")])
def test_a_damaged_head_is_replaced(shop, other, redis, damage):
    other.remember(shop.pk)
    redis.execute_command(damage[0], f"{other.wiring.client.prefix}state", *damage[1:])

    rename(shop)

    entry = other.get(shop.pk)
    assert (name_of(entry), entry.source) == ("new", "rebuilt")


def test_a_write_leaves_other_rows_in_memory(shop, other):
    bystander = ShopFactory()
    other.remember(shop.pk, bystander.pk)

    rename(shop)

    assert [each.source for each in other.get_many([shop.pk, bystander.pk])] == [
        "rebuilt",
        "memory",
    ]


@pytest.mark.parametrize(
    "invalidate",
    [rename, lambda shop: shop_cache.invalidate([shop.pk]), lambda _: shop_cache.invalidate_all()],
    ids=["write", "invalidate", "invalidate_all"],
)
def test_a_writer_outwaits_the_lease_of_every_other_process(shop, other, long_lease, invalidate):
    other.remember(shop.pk)
    other.memory.poll()

    invalidate(shop)

    assert other.get(shop.pk).source == "rebuilt"


def test_a_writer_waits_the_lease_though_another_process_drained_its_row(
    shop, other, new_process, long_lease, spawn, pause, wiring
):
    other.remember(shop.pk)
    committed = pause(wiring.writer, "settle", before=True)
    write = spawn(rename, shop)
    committed.reached()

    other.memory.poll()
    new_process().get(0)
    assert backlog() == 0
    committed.open()
    write.result()

    assert name_of(other.get(shop.pk)) == "new"


def test_a_lease_runs_from_when_its_poll_was_sent(shop, other, long_lease, spawn, pause):
    other.remember(shop.pk)
    answer = pause(other.store, "poll")
    poll = spawn(other.memory.poll)
    answer.reached()

    rename(shop)
    answer.open()
    poll.result()

    assert name_of(other.get(shop.pk)) == "new"


def test_a_reader_does_not_rely_on_a_poll_sent_before_a_write(shop, other, spawn, pause):
    other.remember(shop.pk)
    shop_cache.invalidate([0])  # Which outlasts the lease.
    answer = pause(other.store, "poll")
    spawn(other.get, shop.pk)
    answer.reached()

    rename(shop)

    assert name_of(spawn(other.get, shop.pk).result(10)) == "new"


def test_hits_within_a_lease_ask_redis_nothing(shop, other, monkeypatch):
    monkeypatch.setattr(memory, "LEASE_S", 3600)
    monkeypatch.setattr(memory, "sleep", lambda _: None)  # Or the next write would wait it out.
    other.remember(shop.pk)
    monkeypatch.setattr(other.wiring.client, "attempt", None)

    assert {other.get(shop.pk).source for _ in range(100)} == {"memory"}


def test_the_first_read_after_a_write_waits_for_the_new_value(shop, other, spawn, pause):
    other.remember(shop.pk)
    rename(shop)
    load = pause(Query, "rows")
    spawn(shop_cache.get, shop.pk)
    load.reached()

    waiting = pause(other.wiring.client, "run", when=script("enlist"))
    read = spawn(other.get, shop.pk)
    waiting.reached()
    waiting.open()
    load.open()

    assert name_of(read.result()) == "new"


def test_a_refill_made_before_the_commit_does_not_outlive_it(shop, other, spawn):
    with transaction.atomic():
        rename(shop)
        shop_cache.invalidate([shop.pk])
        spawn(other.remember, shop.pk).result()
        assert name_of(spawn(other.get, shop.pk).result()) == "old"

    assert name_of(other.get(shop.pk)) == "new"


def test_a_read_inside_a_transaction_sees_its_writes_and_leaves_no_trace(shop, redis, wiring):
    shop_cache.get(0)
    with transaction.atomic():
        rename(shop)
        recorded = backlog()

        assert name_of(shop_cache.get(shop.pk)) == "new"
        assert not redis.exists(key(wiring, "value", shop.pk))
        assert backlog() == recorded > 0
        transaction.set_rollback(True)

    assert name_of(shop_cache.get(shop.pk)) == "old"


def test_a_cached_row_is_not_served_to_the_transaction_that_changed_it(shop):
    shop_cache.get(shop.pk)
    with transaction.atomic():
        rename(shop)
        assert name_of(shop_cache.get(shop.pk)) == "new"

    assert name_of(shop_cache.get(shop.pk)) == "new"


class ReadsGoToAReplica:
    def db_for_read(self, model, **hints):
        return "a replica that must not be asked"


def test_loads_and_drains_use_the_database_that_takes_the_writes(shop, other, settings, caplog):
    settings.DATABASE_ROUTERS = [ReadsGoToAReplica()]
    other.remember(shop.pk)

    shop.category.name = "renamed"
    shop.category.save()

    assert other.get(shop.pk).data["category"] == "renamed"
    assert not caplog.records


def test_readers_never_fall_behind_writers_running_flat_out(live_cache, new_process, spawn):
    shops = ShopFactory.create_batch(2)
    returned = dict.fromkeys([shop.pk for shop in shops], 0)

    def write(pk):
        for sold in range(1, 41):
            Shop.objects.filter(pk=pk).update(sold=sold)
            returned[pk] = sold

    def read(process):
        while not all(write.done() for write in writes):
            floors = dict(returned)
            for entry in process.get_many(floors):
                assert entry.data["sold"] >= floors[entry.data["id"]]

    writes = [spawn(write, pk) for pk in returned]
    reads = [spawn(read, process) for process in [new_process(), new_process()] * 2]

    for each in writes + reads:
        each.result()


def test_a_process_reads_its_own_write_though_a_test_has_frozen_the_clock(shop, other, monkeypatch):
    real, now = time.monotonic, time.monotonic()
    for name, module in list(sys.modules.items()):  # As freezegun does.
        if name.startswith(("time", "shops.")) and vars(module).get("monotonic") is real:
            monkeypatch.setattr(module, "monotonic", lambda: now)
    other.remember(shop.pk)

    rename(shop)

    assert name_of(other.get(shop.pk)) == "new"


def test_a_writer_on_a_quiet_site_waits_for_no_lease(shop, other, monkeypatch):
    waits = []
    monkeypatch.setattr(memory, "sleep", waits.append)
    other.remember(shop.pk)
    time.sleep(2 * memory.LEASE_S)

    rename(shop)

    assert waits == []
    assert name_of(other.get(shop.pk)) == "new"


def test_a_writer_waits_only_what_is_left_of_the_lease(shop, other, monkeypatch):
    waits = []
    monkeypatch.setattr(memory, "LEASE_S", 60)
    monkeypatch.setattr(memory, "sleep", waits.append)
    other.memory.poll()
    time.sleep(0.05)

    rename(shop)

    (wait_s,) = waits
    assert 30 < wait_s < 59.96
