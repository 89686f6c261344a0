"""P4: writes that no hook hears of are visible within 2 s. The change table and its drain."""

import subprocess
import time
import tracemalloc

import pytest
from django.core.management import call_command
from django.db import connection, transaction

from shops.cache.changes import drain as draining
from shops.cache.changes import timer, writer
from shops.cache.changes.catalog import CHANGE_TABLE, MAX_ROWS
from shops.cache.changes.triggers import DIALECTS
from shops.cache.engine import freshness
from shops.cache.errors import RedisDown
from shops.caches import offer_cache
from shops.models import Category, Offer, Shop
from tests.cache.support import backlog, name_of, postgresql_only, rename, sql
from tests.factories import CategoryFactory, OfferFactory, ShopFactory
from tests.servers import current_servers, find_program, manage, wait_until

RENAME = "UPDATE shops_shop SET name = 'new'"
EVERYTHING = f"INSERT INTO {CHANGE_TABLE} (table_name) VALUES ('*')"


def draining_only(process):
    connection.ensure_connection()
    draining.drain(connection, process.store)


def drain(process):
    draining_only(process)
    process.memory.poll()


def test_a_write_from_the_databases_own_shell_is_visible_in_two_seconds(shop, other):
    if connection.vendor == "sqlite":
        command = [find_program("sqlite3"), connection.settings_dict["NAME"], RENAME]
    else:
        command = [find_program("psql"), current_servers()["DATABASE_URL"], "-qc", RENAME]
    other.remember(shop.pk)

    subprocess.run(command, check=True)
    time.sleep(2)  # The promise's own bound.

    assert name_of(other.get(shop.pk)) == "new"


def test_a_process_that_was_idle_since_before_the_write_answers_new(
    shop, other, outsider, idle, spawn, pause
):
    other.remember(shop.pk)
    a_round = pause(timer, "drain", before=True)
    outsider().execute(RENAME)
    idle()
    waiting = pause(other.wiring.freshness, "_outwait", before=True)

    read = spawn(other.get, shop.pk)
    waiting.reached()
    waiting.open()
    a_round.open()

    assert name_of(read.result()) == "new"


def test_a_process_that_keeps_reading_drains_without_making_a_reader_wait(
    shop, no_timer, other, outsider, pause, monkeypatch
):
    other.remember(shop.pk)
    outsider().execute(RENAME)
    a_round = pause(timer, "drain", before=True)
    monkeypatch.setattr(freshness, "DUE_S", 0.001)
    time.sleep(0.001)

    assert name_of(other.get(shop.pk)) == "old"
    a_round.reached()
    a_round.open()
    wait_until(lambda: name_of(other.get(shop.pk)) == "new")


def test_a_write_that_another_process_drained_is_visible(shop, other, new_process, outsider, idle):
    other.remember(shop.pk)
    outsider().execute(RENAME)

    assert name_of(new_process().get(shop.pk)) == "new"
    idle()
    assert name_of(other.get(shop.pk)) == "new"


def test_emptying_the_table_is_visible(shop, other, outsider, idle):
    other.remember(shop.pk)
    postgresql = connection.vendor == "postgresql"

    outsider().execute("TRUNCATE shops_shop CASCADE" if postgresql else "DELETE FROM shops_shop")
    idle()

    assert other.get(shop.pk).body is None


def test_a_writer_killed_just_after_its_commit_is_not_missed(shop, other, idle):
    other.remember(shop.pk)
    code = (
        "import os; from shops.cache.changes import writer;"
        "writer.drain = lambda *_, **__: os.kill(os.getpid(), 9);"
        "Shop.objects.update(name='new')"
    )

    assert manage("shell", "-c", code, check=False).returncode == -9
    assert backlog()
    idle()
    assert name_of(other.get(shop.pk)) == "new"


@postgresql_only
@pytest.mark.parametrize(
    "setup",
    [
        "SET session_replication_role = replica",
        f"CREATE TEMPORARY TABLE {CHANGE_TABLE} (table_name text, key_values text)",
        "SET search_path = ''",
    ],
)
def test_a_sessions_settings_do_not_hide_its_write(shop, other, outsider, setup):
    other.remember(shop.pk)

    outsider().execute(f"{setup}; UPDATE public.shops_shop SET name = 'new'")
    drain(other)

    assert name_of(other.get(shop.pk)) == "new"


@pytest.fixture
def clerk(live_cache):
    """A role that may write the shops' tables and no other."""
    sql("CREATE ROLE clerk LOGIN; GRANT ALL ON shops_shop, shops_category TO clerk")
    yield "clerk"
    sql("DROP OWNED BY clerk; DROP ROLE clerk")


@postgresql_only
def test_a_role_with_no_rights_on_the_change_table_is_heard(shop, other, clerk, outsider):
    other.remember(shop.pk)
    session = outsider(user=clerk)
    rights = f"SELECT has_table_privilege('{CHANGE_TABLE}', 'SELECT, INSERT')"
    assert session.execute(rights).fetchone() == (False,)

    session.execute(RENAME)
    drain(other)

    assert name_of(other.get(shop.pk)) == "new"


@postgresql_only
def test_a_process_that_may_not_drain_bypasses_the_cache(
    shop, other, clerk, outsider, idle, monkeypatch, caplog
):
    monkeypatch.setitem(connection.settings_dict, "USER", clerk)
    other.get(shop.pk)

    outsider().execute(RENAME)
    idle()

    assert name_of(other.get(shop.pk)) == "new"
    assert CHANGE_TABLE in caplog.text


@postgresql_only
def test_change_rows_that_commit_out_of_order_are_all_drained(shop, other, outsider):
    second = ShopFactory()
    other.remember(shop.pk, second.pk)
    slow = outsider()

    slow.execute(f"BEGIN; {RENAME} WHERE id = {shop.pk}")
    rename(second)
    slow.execute("COMMIT")
    drain(other)

    assert [name_of(each) for each in other.get_many([shop.pk, second.pk])] == ["new", "new"]


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_drain_deletes_no_row_that_it_did_not_read(
    shop, no_timer, other, outsider, spawn, pause, overtaken
):
    other.remember(shop.pk)
    outsider().execute("UPDATE shops_shop SET name = 'first'")
    invalidated = pause(other.store, "invalidate")
    slow = spawn(drain, other)
    invalidated.reached()

    if overtaken:  # Which empties the table, so that an id could be used again.
        drain(other)
    other.remember(shop.pk)
    outsider().execute(RENAME)
    invalidated.open()
    slow.result()

    assert backlog()
    drain(other)
    assert name_of(other.get(shop.pk)) == "new"


def test_a_drain_that_finds_its_rows_gone_invalidates_nothing_more(
    shop, no_timer, other, outsider, spawn, pause
):
    second = ShopFactory()
    other.remember(second.pk)
    outsider().execute(f"{RENAME} WHERE id = {shop.pk}")
    invalidated = pause(other.store, "invalidate")
    slow = spawn(draining_only, other)
    invalidated.reached()

    drain(other)
    invalidated.open()
    slow.result()
    DIALECTS[connection.vendor].fold(connection, 100)
    drain(other)

    assert other.get(second.pk).source == "memory"


def test_a_writer_does_not_rely_on_a_drain_that_is_under_way(shop, no_timer, other, spawn, pause):
    second = ShopFactory()
    other.remember(second.pk)
    drained = pause(writer, "drain")
    spawn(rename, shop)
    drained.reached()

    rename(second)

    assert name_of(other.get(second.pk)) == "new"


def test_a_shop_that_leaves_a_category_as_it_is_renamed_is_invalidated(
    shop, no_timer, other, wiring, outsider, spawn, pause
):
    other.remember(shop.pk)
    invalidating = pause(wiring.store, "invalidate", before=True)
    write = spawn(lambda: Category.objects.update(name="renamed"))
    invalidating.reached()

    outsider().execute("UPDATE shops_shop SET category_id = NULL")
    invalidating.open()
    write.result()

    assert other.get(shop.pk).data["category"] is None


@pytest.mark.parametrize("held", ["invalidate", "delete"])
def test_a_drain_that_overlaps_a_fold_deletes_none_of_what_was_folded(
    shop, no_timer, other, outsider, spawn, pause, held
):
    second, dialect = ShopFactory(name="old"), DIALECTS[connection.vendor]
    other.remember(second.pk)
    outsider().execute(f"{RENAME} WHERE id = {shop.pk}")
    has_read = pause(other.store if held == "invalidate" else dialect, held, before=True)
    slow = spawn(draining_only, other)
    has_read.reached()

    outsider().execute(f"{RENAME} WHERE id = {second.pk}")
    dialect.fold(connection, 100)
    has_read.open()
    slow.result()

    drain(other)
    assert (name_of(other.get(second.pk)), backlog()) == ("new", 0)


@postgresql_only
def test_a_writer_whose_change_is_being_folded_still_reads_its_write(
    shop, no_timer, other, spawn, pause, outsider
):
    other.remember(shop.pk)
    committed = pause(writer, "drain", before=True)
    write = spawn(rename, shop)
    committed.reached()

    with transaction.atomic():  # As the timer's fold, it commits later.
        DIALECTS["postgresql"].fold(connection, 100)
        committed.open()
        write.result()

    assert name_of(other.get(shop.pk)) == "new"


@pytest.mark.parametrize("change", [RENAME, EVERYTHING])
def test_change_rows_stay_when_redis_fails(shop, other, outsider, pause, change):
    outsider().execute(change)
    waiting = backlog()
    pause(other.wiring.client, "run", before=True).open(RedisDown())

    with pytest.raises(RedisDown):
        drain(other)

    assert backlog() == waiting > 0


@pytest.mark.parametrize("change", [RENAME, EVERYTHING])
def test_a_drain_does_not_wait_to_delete_its_rows(shop, no_timer, other, outsider, spawn, change):
    other.remember(shop.pk)
    blocker = outsider()
    blocker.execute(change)
    if connection.vendor == "sqlite":
        blocker.execute("BEGIN IMMEDIATE")
    else:
        blocker.execute(f"BEGIN; SELECT FROM {CHANGE_TABLE} FOR UPDATE")

    spawn(drain, other).result(5)

    assert other.get(shop.pk).source == "rebuilt"
    assert backlog()
    blocker.rollback()
    drain(other)
    assert backlog() == 0


def test_a_change_to_a_table_that_only_another_deploy_watches_drops_nothing_else(
    shop, other, outsider
):
    other.remember(shop.pk)

    outsider().execute(f"INSERT INTO {CHANGE_TABLE} (table_name) VALUES ('unknown')")
    drain(other)

    assert (other.get(shop.pk).source, backlog()) == ("memory", 0)


def test_a_category_with_very_many_shops_invalidates_them_all(no_timer, other):
    category = CategoryFactory()
    shops = Shop.objects.bulk_create(Shop(category=category) for _ in range(MAX_ROWS + 1))
    other.remember(*(pks := [each.pk for each in shops]))

    Category.objects.update(name="renamed")

    assert {each.data["category"] for each in other.get_many(pks)} == {"renamed"}


@pytest.mark.parametrize("by", ["Django", "another service"])
def test_very_many_changed_offers_drop_only_what_read_offers(
    shop, other, new_process, outsider, idle, by
):
    offers, selling = OfferFactory.build_batch(MAX_ROWS + 1, shop=shop), new_process(offer_cache)
    offer = Offer.objects.bulk_create(offers)[0]
    other.remember(shop.pk)
    selling.remember(offer.pk)

    (sql if by == "Django" else outsider().execute)("UPDATE shops_offer SET title = 'new'")
    idle()

    assert selling.get(offer.pk).data["title"] == "new"
    wait_until(lambda: selling.get(offer.pk).source == "memory")
    assert other.get(shop.pk).source == "memory"


@pytest.mark.parametrize("count", [MAX_ROWS, MAX_ROWS + 1, 5000])
def test_a_large_update_is_visible_at_once_in_constant_memory(no_timer, other, count):
    pks = [each.pk for each in Shop.objects.bulk_create(Shop(name="old") for _ in range(count))]
    other.remember(pks[0], pks[-1])

    tracemalloc.start()
    try:
        Shop.objects.update(name="new")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert [name_of(each) for each in other.get_many([pks[0], pks[-1]])] == ["new", "new"]
    assert backlog() == 0
    assert peak < 4_000_000


def test_change_rows_are_not_in_a_dump(shop, outsider, capsys):
    outsider().execute(RENAME)

    call_command("dumpdata")

    dump = capsys.readouterr().out
    assert "shops.shop" in dump
    assert '"model": "shopcache' not in dump
