"""Every way to write through Django is visible at once, in another process's memory too."""

import json
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import pytest
from django.contrib.sessions.models import Session
from django.core.handlers.base import BaseHandler
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.test import Client
from django.test.utils import isolate_apps
from psycopg.sql import SQL, Identifier

from shops.cache.changes import writer
from shops.caches import offer_cache, shop_cache
from shops.models import Category, Shop
from tests.cache.support import backlog, name_of, postgresql_only, rename, sql
from tests.factories import CategoryFactory, OfferFactory, ShopFactory, UserFactory

pytestmark = pytest.mark.usefixtures("no_timer")

BEFORE = [("old", "cafe"), None]  # The name and category of shops 1 and 2.
RENAMED, CREATED = [("new", "cafe"), None], [("old", "cafe"), ("new", None)]
DELETED, MOVED = [None, None], [None, ("old", "cafe")]
PATHS = {}


def path(result):
    return lambda write: PATHS.setdefault(write, result) and write


@path(RENAMED)
def save(shop, _):
    shop.name = "new"
    shop.save()


@path(CREATED)
def create(shop, _):
    Shop.objects.create(pk=2, name="new")


@path(DELETED)
def delete(shop, _):
    shop.delete()


@path(RENAMED)
def update(shop, _):
    Shop.objects.filter(category__name="cafe").update(name="new")


@path(CREATED)
def bulk_create(shop, _):
    Shop.objects.bulk_create([Shop(pk=2, name="new")])


@path(RENAMED)
def bulk_update(shop, _):
    Shop.objects.bulk_update([Shop(pk=1, name="new")], ["name"])


@path([("new", "cafe"), ("new", None)])
def upsert(shop, _):
    rows = [Shop(pk=1, name="new"), Shop(pk=2, name="new")]
    Shop.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["id"], update_fields=["name"]
    )


@path(RENAMED)
def update_or_create(shop, _):
    Shop.objects.update_or_create({"name": "new"}, pk=1)


@path(RENAMED)
def proxy(shop, _):
    with isolate_apps("shops"):

        class Stall(Shop):
            class Meta:
                app_label, proxy = "shops", True

    save(Stall.objects.get(), _)


@path([("new", None), None])
def loaddata(shop, folder):
    now = shop.created_at.isoformat()
    fields = {"name": "new", "created_at": now, "updated_at": now}
    file = folder / "shops.json"
    file.write_text(json.dumps([{"model": "shops.shop", "pk": 1, "fields": fields}]))
    call_command("loaddata", file, verbosity=0)


@path(DELETED)
def admin_bulk_delete(shop, _):
    client = Client()
    client.force_login(UserFactory(is_staff=True, is_superuser=True))
    form = {"action": "delete_selected", "_selected_action": [1], "post": "yes"}
    assert client.post("/admin/shops/shop/", form).status_code == 302


@path(RENAMED)
def raw_cursor(shop, _):
    sql("/* by hand */\nupdate SHOPS_SHOP set name = %s", ["new"])


@path(RENAMED)
def raw_executemany(shop, _):
    with connection.cursor() as cursor:
        cursor.executemany("UPDATE shops_shop SET name = %s", [["first"], ["new"]])


@path(RENAMED)
def raw_returning(shop, _):
    assert sql("WITH n AS (SELECT 1) UPDATE shops_shop SET name = 'new' RETURNING id") == [(1,)]


@path([("old", "bar"), None])
def renamed_category(shop, _):
    Category.objects.update(name="bar")


@path([("old", None), None])
def deleted_category(shop, _):
    shop.category.delete()


@path([("old", None), None])
def related_manager(shop, _):
    shop.category.shops.clear()


@path(MOVED)
def changed_primary_key(shop, _):
    Shop.objects.update(id=2)


def autocommit(write):
    write()


def nested_atomic(write):
    transaction.atomic(transaction.atomic(write))()


def atomic_requests(write):
    connection.settings_dict["ATOMIC_REQUESTS"] = True
    try:
        BaseHandler().make_view_atomic(write)()
    finally:
        connection.settings_dict["ATOMIC_REQUESTS"] = False


@contextmanager
def autocommit_off():
    transaction.set_autocommit(False)
    try:
        yield
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)


def remembered_shop(process):
    shop = ShopFactory(pk=1, name="old", category__name="cafe")
    process.remember(1, 2)
    return shop


@pytest.fixture
def shop(no_timer, other):
    return remembered_shop(other)


def add_shops(*pks):
    for pk in pks:
        ShopFactory(pk=pk)


def seen_by(process):
    rows = [entry.data for entry in process.get_many([1, 2])]
    return [row and (row["name"], row["category"]) for row in rows]


@pytest.mark.parametrize("write", PATHS)
def test_a_write_is_visible_at_once(other, tmp_path, write):
    for mode in autocommit, nested_atomic, atomic_requests:
        shop = remembered_shop(other)

        mode(partial(write, shop, tmp_path))

        assert seen_by(other) == seen_by(shop_cache) == PATHS[write], mode.__name__
        assert backlog() == 0
        sql("DELETE FROM shops_shop")
        sql("DELETE FROM shops_category")


def test_no_write_is_seen_before_its_commit_or_after_its_rollback(shop, other, tmp_path, spawn):
    for write, result in PATHS.items():
        with transaction.atomic():
            write(Shop.objects.get(), tmp_path)
            assert seen_by(shop_cache) == result
            assert spawn(seen_by, other).result() == BEFORE
            transaction.set_rollback(True)

        assert seen_by(other) == seen_by(shop_cache) == BEFORE
    assert other.get(1).source == "memory"


def test_a_cascade_is_visible_at_once(shop, new_process):
    offer, offers = OfferFactory(shop=shop), new_process(offer_cache)
    offers.remember(offer.pk)

    shop.delete()

    assert offers.get(offer.pk).body is None


def test_a_rolled_back_savepoint_does_not_hide_the_rest_of_its_transaction(shop, other):
    with transaction.atomic():
        rename(shop)
        with suppress(ZeroDivisionError), transaction.atomic():
            rename(shop, "never")
            raise ZeroDivisionError

    assert seen_by(other) == RENAMED


def test_a_write_after_a_rollback_is_visible_at_once(shop, other):
    with transaction.atomic():
        rename(shop, "never")
        transaction.set_rollback(True)
    with transaction.atomic():
        rename(shop)

    assert seen_by(other) == RENAMED


def test_with_autocommit_off_a_write_is_visible_from_its_commit(shop, other, spawn):
    with autocommit_off():
        rename(shop)
        assert (seen_by(shop_cache), spawn(seen_by, other).result()) == (RENAMED, BEFORE)
        transaction.commit()

        assert seen_by(other) == RENAMED


@pytest.mark.parametrize(("end", "result"), [("COMMIT", RENAMED), ("ROLLBACK", BEFORE)])
def test_a_transaction_in_raw_sql_is_visible_from_its_commit(shop, other, spawn, end, result):
    sql("BEGIN")
    try:
        rename(shop)
        assert (seen_by(shop_cache), spawn(seen_by, other).result()) == (RENAMED, BEFORE)
    finally:
        sql(end)

    assert seen_by(other) == seen_by(shop_cache) == result


def test_returning_is_visible_before_its_rows_are_fetched_and_they_can_be(shop, other):
    add_shops(3, 4, 5)
    with connection.cursor() as cursor:
        for name in "first", "new":
            cursor.execute("UPDATE shops_shop SET name = %s RETURNING name", [name])

            assert name_of(other.get(1)) == name
            assert (cursor.rowcount, cursor.description[0][0]) == (4, "name")
            assert [cursor.fetchone(), *cursor.fetchmany(2), *cursor] == [(name,)] * 4
        cursor.execute("SELECT 7")
        assert cursor.fetchall() == [(7,)]


def test_a_write_refused_at_its_commit_raises_djangos_own_error(shop):
    with pytest.raises(IntegrityError):
        Shop.objects.create(pk=2, name="orphan", category_id=404)


def test_a_write_under_an_open_iterator_is_visible_at_once(shop, other):
    add_shops(3, 4)

    for each in Shop.objects.order_by("pk").iterator(chunk_size=1):
        rename(shop, f"at {each.pk}")
        assert name_of(other.get(1)) == name_of(shop_cache.get(1)) == f"at {each.pk}"


def test_a_loop_over_a_raw_cursor_can_write_and_loses_no_row(shop, other):
    add_shops(3, 4)
    visited = []

    with connection.cursor() as cursor:
        cursor.execute("SELECT id FROM shops_shop ORDER BY id")
        for (pk,) in cursor:
            transaction.atomic(rename)(shop, f"at {pk}")
            visited.append(name_of(other.get(1)))

    assert visited == ["at 1", "at 3", "at 4"]


def test_a_read_under_an_open_iterator_does_not_cache_its_old_snapshot(shop, other, spawn):
    add_shops(3, 4)
    rows = Shop.objects.iterator(chunk_size=1)
    next(rows)

    spawn(rename, shop).result()

    assert seen_by(shop_cache) == seen_by(other) == RENAMED
    rows.close()


def test_a_projects_on_commit_callback_reads_the_new_row(shop, other):
    seen = []
    with transaction.atomic():
        transaction.on_commit(lambda: seen.extend([seen_by(other), seen_by(shop_cache)]))
        rename(shop)

    assert seen == [RENAMED, RENAMED]


def test_a_callback_that_raises_does_not_hide_the_write(shop, other):
    with suppress(ZeroDivisionError), transaction.atomic():
        transaction.on_commit(lambda: 1 / 0)
        rename(shop)

    assert seen_by(other) == RENAMED


def test_the_hook_survives_reconnecting_inside_another_execute_wrapper(shop, other, spawn):
    def write():
        with connection.execute_wrapper(lambda execute, *args: execute(*args)):
            connection.ensure_connection()
        connection.close()
        rename(shop)
        return len(connection.execute_wrappers)

    assert spawn(write).result() == len(connection.execute_wrappers)
    assert seen_by(other) == RENAMED


@postgresql_only
@pytest.mark.parametrize(
    "statement",
    [
        SQL("\nUPDATE\n{} SET name = 'new'").format(Identifier("shops_shop")),
        b"\nUPDATE\nshops_shop SET name = 'new'",
        "SELECT 1; UPDATE shops_shop SET name = 'new'",
        "DROP TABLE IF EXISTS scratch; UPDATE shops_shop SET name = 'new'",
        "DO $$ BEGIN UPDATE shops_shop SET name = 'new'; END $$",
        "MERGE INTO shops_shop USING (SELECT 1) one ON true "
        "WHEN MATCHED THEN UPDATE SET name = 'new'",
    ],
    ids=["composed", "bytes", "after a select", "after a drop", "do", "merge"],
)
def test_postgresqls_other_forms_of_a_write_are_visible_at_once(shop, other, statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)

    assert seen_by(other) == RENAMED


@pytest.fixture
def drains(shop, monkeypatch):
    calls, drain = [], writer.drain
    monkeypatch.setattr(writer, "drain", lambda *a, **k: calls.append(a) or drain(*a, **k))
    return calls


@pytest.mark.parametrize(("block", "count"), [(nullcontext, 3), (transaction.atomic, 1)])
def test_a_writer_drains_once_for_each_commit(shop, drains, block, count):
    with block():
        rename(shop)
        CategoryFactory()
        rename(shop)
        Shop.objects.count()

    assert len(drains) == count


def test_reads_rollbacks_and_writes_to_other_tables_pay_for_no_drain(shop, drains):
    with transaction.atomic():
        Shop.objects.select_for_update().get()
    with transaction.atomic():
        rename(shop)
        transaction.set_rollback(True)
    Session.objects.create(session_key="shops_shop", expire_date=shop.created_at)

    assert drains == []
