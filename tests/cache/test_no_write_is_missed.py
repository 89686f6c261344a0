"""P4: writes that no hook hears of are visible within 2 s. The change table and its drain."""

import subprocess
import threading
import time
import tracemalloc

import pytest
from django.core.management import call_command
from django.db import connection

from shops.cache.errors import RedisDown
from shops.cache.payloads.dependencies import Dependency
from shops.cache.watching import changes, keeper, triggers
from shops.models import Category, Shop
from tests.cache.support import backlog, name_of, postgresql_only, rename, sql
from tests.factories import CategoryFactory, ShopFactory
from tests.servers import current_servers, find_program, manage, wait_until

RENAME = "UPDATE shops_shop SET name = 'new'"


def drain(process):
    changes.drain("default", process.store)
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
    draining = pause(changes, "drain", before=True)
    outsider().execute(RENAME)
    idle()
    waiting = pause(other.runtime.keeper, "_wait_for", before=True)

    read = spawn(other.get, shop.pk)
    waiting.reached()
    waiting.open()
    draining.open()

    assert name_of(read.result()) == "new"


def test_a_process_that_keeps_reading_drains_without_making_a_reader_wait(
    shop, no_timer, other, outsider, pause, monkeypatch
):
    other.remember(shop.pk)
    outsider().execute(RENAME)
    draining = pause(changes, "drain", before=True)
    monkeypatch.setattr(keeper, "DUE_S", 0)

    assert name_of(other.get(shop.pk)) == "old"
    draining.reached()
    draining.open()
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
        "import os; from shops.cache.watching import changes;"
        "changes.drain = lambda *_: os.kill(os.getpid(), 9);"
        "Shop.objects.update(name='new')"
    )

    assert manage("shell", "-c", code, check=False).returncode == -9
    assert backlog() == 1
    idle()
    assert name_of(other.get(shop.pk)) == "new"


@postgresql_only
@pytest.mark.parametrize(
    "setup",
    [
        "SET session_replication_role = replica",
        "CREATE TEMPORARY TABLE shopcache_change (name text, value text)",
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
    rights = "SELECT has_table_privilege('shopcache_change', 'SELECT, INSERT')"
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
    assert "shopcache_change" in caplog.text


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

    assert backlog() == 1
    drain(other)
    assert name_of(other.get(shop.pk)) == "new"


def test_a_writer_does_not_rely_on_a_drain_that_is_under_way(shop, no_timer, other, spawn, pause):
    second = ShopFactory()
    other.remember(second.pk)
    drained = pause(changes, "drain")
    spawn(rename, shop)
    drained.reached()

    writer = threading.local()
    queued = pause(keeper, "wait", before=True, when=lambda *_: vars(writer))
    write = spawn(lambda: setattr(writer, "second", True) or rename(second))
    queued.reached()
    queued.open()
    drained.open()
    write.result()

    assert name_of(other.get(second.pk)) == "new"


def test_a_shop_that_leaves_a_category_as_it_is_renamed_is_invalidated(
    shop, no_timer, other, outsider, spawn, pause
):
    other.remember(shop.pk)
    resolving = pause(Dependency, "dependants", before=True)
    write = spawn(lambda: Category.objects.update(name="renamed"))
    resolving.reached()

    outsider().execute("UPDATE shops_shop SET category_id = NULL")
    resolving.open()
    write.result()

    assert other.get(shop.pk).data["category"] is None


@pytest.mark.parametrize("change", [RENAME, "INSERT INTO shopcache_change (name) VALUES ('*')"])
def test_change_rows_stay_when_redis_fails(shop, other, outsider, pause, change):
    outsider().execute(change)
    pause(other.store, "run", before=True).open(RedisDown())

    with pytest.raises(RedisDown):
        drain(other)

    assert backlog() == 1


@pytest.mark.parametrize("change", [RENAME, "INSERT INTO shopcache_change (name) VALUES ('*')"])
def test_a_drain_does_not_wait_to_delete_its_rows(shop, no_timer, other, outsider, spawn, change):
    other.remember(shop.pk)
    blocker = outsider()
    blocker.execute(change)
    if connection.vendor == "sqlite":
        blocker.execute("BEGIN IMMEDIATE")
    else:
        blocker.execute("BEGIN; SELECT FROM shopcache_change FOR UPDATE")

    spawn(drain, other).result(5)

    assert (other.get(shop.pk).source, backlog()) == ("rebuilt", 1)
    blocker.rollback()
    drain(other)
    assert backlog() == 0


def test_a_change_that_another_deploy_recorded_invalidates_everything(shop, other, outsider):
    other.remember(shop.pk)

    outsider().execute("INSERT INTO shopcache_change (name, value) VALUES ('unknown', '7')")
    drain(other)

    assert (other.get(shop.pk).source, backlog()) == ("rebuilt", 0)


def test_a_category_with_very_many_shops_invalidates_them_all(shop, other, monkeypatch):
    monkeypatch.setattr(changes, "MAX_DEPENDANTS", 2)
    pks = [each.pk for each in ShopFactory.create_batch(5, category=CategoryFactory())]
    other.remember(*pks)

    Category.objects.exclude(pk=shop.category_id).update(name="renamed")

    assert {each.data["category"] for each in other.get_many(pks)} == {"renamed"}


@pytest.mark.parametrize("count", [triggers.MAX_ROWS, triggers.MAX_ROWS + 1, 5000])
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
