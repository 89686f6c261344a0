"""P3: no read that starts after a write has returned gets older data, in any process."""

import pytest
from django.db import transaction

from shops.cache.payloads.payload import Payload
from shops.cache.reading import memory
from shops.cache.reading.flights import Flight
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import backlog, key, name_of, rename, script
from tests.factories import ShopFactory

pytestmark = pytest.mark.usefixtures("no_timer")


@pytest.fixture
def long_lease(shop):
    """Longer than a write takes, so that only the writer's wait can outlast it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "LEASE_S", 0.4)
        yield


def test_a_load_that_a_write_overtook_is_not_stored(shop, other, spawn, pause):
    load = pause(Payload, "load")
    slow = spawn(other.get, shop.pk)
    load.reached()

    rename(shop)
    load.open()

    assert (name_of(slow.result()), slow.result().source) == ("old", "bypass")
    assert name_of(shop_cache.get(shop.pk)) == name_of(other.get(shop.pk)) == "new"


def test_a_load_from_before_a_new_epoch_is_not_stored(shop, other, spawn, pause, outsider, redis):
    load = pause(Payload, "load")
    slow = spawn(other.get, shop.pk)
    load.reached()

    outsider().execute("UPDATE shops_shop SET name = 'new'")
    shop_cache.invalidate_all()
    load.open()

    assert slow.result().source == "bypass"
    assert not redis.exists(key(other.runtime, "entry", shop.pk))
    assert name_of(other.get(shop.pk)) == "new"


@pytest.mark.parametrize("step", ["load", "fetch", "save"])
def test_a_reader_shares_no_work_from_before_a_write(shop, other, spawn, pause, step):
    if step == "fetch":
        shop_cache.get(shop.pk)
    earlier = pause(Payload if step == "load" else other.store, step)
    spawn(other.get, shop.pk)
    earlier.reached()

    rename(shop)
    joined = pause(Flight, "wait", before=True)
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


@pytest.mark.parametrize("loss", ["trimmed", "evicted", "overwritten", "added to", "far behind"])
def test_a_process_that_lost_its_place_in_the_feed_empties_its_memory(shop, other, redis, loss):
    other.remember(shop.pk)
    feed = f"{other.store.prefix}feed"

    for _ in range(1100 if loss == "far behind" else 0):
        other.store.invalidate(["shops.Shop:0"])
    rename(shop)
    if loss == "evicted":
        redis.delete(feed)
    if loss == "overwritten":
        redis.set(feed, "not a list")
    shop_cache.invalidate([0])
    if loss == "trimmed":
        redis.ltrim(feed, -1, -1)
    if loss == "added to":
        redis.rpush(feed, b"\xff")

    assert name_of(other.get(shop.pk)) == "new"


def test_a_damaged_head_is_replaced(shop, other, redis):
    other.remember(shop.pk)
    redis.append(f"{other.store.prefix}head", "x")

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
    shop, other, new_process, long_lease, spawn, pause, runtime
):
    other.remember(shop.pk)
    committed = pause(runtime.keeper, "settle", before=True)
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
    monkeypatch.setattr(other.store, "attempt", None)

    assert {other.get(shop.pk).source for _ in range(100)} == {"memory"}


def test_the_first_read_after_a_write_waits_for_the_new_value(shop, other, spawn, pause):
    other.remember(shop.pk)
    rename(shop)
    load = pause(Payload, "load")
    spawn(shop_cache.get, shop.pk)
    load.reached()

    waiting = pause(other.store, "run", when=script("enlist"))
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


def test_a_read_inside_a_transaction_sees_its_writes_and_leaves_no_trace(shop, redis, runtime):
    shop_cache.get(0)
    with transaction.atomic():
        rename(shop)

        assert name_of(shop_cache.get(shop.pk)) == "new"
        assert not redis.exists(key(runtime, "entry", shop.pk))
        assert backlog() == 1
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


def test_a_process_reads_its_own_write_though_a_test_has_frozen_the_clock(shop, monkeypatch):
    monkeypatch.setattr(memory, "monotonic", lambda: 1e12)  # As freezegun does.
    monkeypatch.setattr("shops.cache.reading.reader.monotonic", lambda: 1e12)
    monkeypatch.setattr("shops.cache.watching.keeper.Keeper.may_answer", lambda *_: True)
    assert [shop_cache.get(shop.pk).source for _ in range(4)][-1] == "memory"

    rename(shop)

    assert name_of(shop_cache.get(shop.pk)) == "new"
