"""Triggers through migrations, and what happens while one is missing."""

import pytest
from django.core.management import call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, migrations, models
from django.db.migrations.loader import MigrationLoader

from shops.cache.changes import triggers
from shops.cache.changes.catalog import CHANGE_TABLE, MAX_ROWS
from shops.cache.changes.postgresql import FUNCTION
from shops.caches import shop_cache
from shops.models import Shop
from tests.cache.support import backlog, name_of, postgresql_only, rename, sql
from tests.factories import ShopFactory

RENAME = "UPDATE shops_shop SET name = 'new'"


def migrate(*args):
    call_command("migrate", *args, verbosity=0)


@pytest.fixture(autouse=True)
def _migrated_afterwards(live_cache):
    yield
    if connection.vendor == "postgresql":  # Those of its foreign keys may have been switched off.
        sql("ALTER TABLE shops_shop ENABLE TRIGGER ALL")
    migrate()


def installed():
    connection.ensure_connection()
    tables = triggers.DIALECTS[connection.vendor].tables(connection, ())
    return {table.name: table.triggers for table in tables}


def update_trigger():
    return next(name for name in installed()["shops_shop"] if name.endswith("update"))


def drop_trigger():
    """Returns the SQL that puts it back."""
    name = update_trigger()
    if connection.vendor == "postgresql":
        sql(f"ALTER TABLE shops_shop DISABLE TRIGGER {name}")
        return f"ALTER TABLE shops_shop ENABLE TRIGGER {name}"
    [(create,)] = sql("SELECT sql FROM sqlite_master WHERE name = %s", [name])
    sql(f"DROP TRIGGER {name}")
    return create


def assert_whole(shop, process):
    assert triggers.read_catalog(connection).unguarded == []
    process.remember(shop.pk)
    rename(shop, "at last")
    assert name_of(process.get(shop.pk)) == "at last"


OPERATIONS = {
    "a rebuilt table": migrations.AlterField("shop", "area", models.CharField(max_length=150)),
    "a rebuilt related table": migrations.AddField("category", "n", models.IntegerField(default=1)),
    "a renamed column": migrations.RenameField("shop", "area", "district"),
    "a renamed primary key": migrations.RenameField("shop", "id", "number"),
    "a renamed table": migrations.AlterModelTable("shop", "shops_stall"),
    "a removed relation": migrations.RemoveField("shop", "category"),
}


@pytest.mark.parametrize("change", OPERATIONS)
def test_a_migration_runs_forwards_and_backwards_and_leaves_whole_triggers(
    shop, no_timer, new_process, change
):
    migration = migrations.Migration("next", "shops")
    migration.operations = [OPERATIONS[change]]
    state = MigrationLoader(connection).project_state()

    with connection.schema_editor() as editor:
        migrated = migration.apply(state.clone(), editor).apps.get_model("shops.Shop")
    try:
        migrated.objects.update(name="before the triggers are reconciled")
        emit_post_migrate_signal(0, False, "default", plan=[(migration, False)])
        migrated.objects.update(name="new")
        if change.startswith("a rebuilt"):
            assert triggers.read_catalog(connection).unguarded == []
    finally:
        with connection.schema_editor() as editor:
            migration.unapply(state, editor)
        emit_post_migrate_signal(0, False, "default", plan=[(migration, True)])

    assert name_of(shop_cache.get(shop.pk)) == "new"
    assert_whole(shop, new_process())


def test_the_shops_can_be_migrated_away_and_back(shop, no_timer, other, new_process):
    other.remember(shop.pk)

    migrate("shops", "zero")
    migrate()

    assert other.get(shop.pk).body is None
    assert_whole(ShopFactory(), new_process())


def test_migrating_the_cache_away_leaves_no_trigger_and_writes_still_work(shop, new_process):
    migrate("shopcache", "zero")

    assert (installed(), triggers.has_change_table(connection)) == ({}, False)
    assert shop_cache.get(shop.pk).source == "bypass"
    rename(shop)
    assert name_of(shop_cache.get(shop.pk)) == "new"
    migrate()
    assert_whole(shop, new_process())


def test_a_migration_invalidates_everything_and_a_migrate_with_nothing_to_do_does_not(
    shop, no_timer, other
):
    other.remember(shop.pk)
    migrate()
    assert other.get(shop.pk).source == "memory"

    migrate("sessions", "zero")

    assert other.get(shop.pk).source == "rebuilt"


def test_a_table_is_not_cached_from_when_a_trigger_is_missing_until_migrate(
    shop, other, outsider, idle, caplog
):
    other.remember(shop.pk)
    drop_trigger()
    outsider().execute(RENAME)
    idle()

    assert (name_of(other.get(shop.pk)), other.get(shop.pk).source) == ("new", "bypass")
    assert "`manage.py migrate` must put triggers on shops_shop." in caplog.text

    migrate()
    idle()
    assert name_of(other.get(shop.pk)) == "new"
    assert_whole(shop, other)


@pytest.mark.parametrize("noticed", [True, False])
def test_a_write_made_before_a_trigger_was_put_back_by_hand_is_not_missed(
    shop, other, new_process, outsider, idle, noticed
):
    other.remember(shop.pk)
    put_back = drop_trigger()
    outsider().execute(RENAME)
    reader = new_process() if noticed else other
    if noticed:
        assert reader.get(shop.pk).source == "bypass"

    sql(put_back)
    idle()

    assert name_of(reader.get(shop.pk)) == "new"
    assert_whole(shop, reader)


NO_OP = "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"
TAMPERING = {
    "postgresql": {
        "dropped": "DROP TRIGGER shopwatch_update ON shops_shop",
        "all switched off": "ALTER TABLE shops_shop DISABLE TRIGGER ALL",
        "made to do nothing": f"CREATE OR REPLACE FUNCTION {FUNCTION}() {NO_OP}",
        "limited": "CREATE OR REPLACE TRIGGER shopwatch_update AFTER UPDATE OF area ON shops_shop "
        f"EXECUTE FUNCTION {FUNCTION}('shops_shop', 'id')",
    },
    "sqlite": {
        "dropped": "DROP TRIGGER shopwatch_shops_shop_update",
        "made to do nothing": "DROP TRIGGER shopwatch_shops_shop_update; CREATE TRIGGER "
        "shopwatch_shops_shop_update AFTER UPDATE ON shops_shop BEGIN SELECT 1; END",
    },
}[connection.vendor]


@pytest.mark.parametrize("how", TAMPERING)
def test_no_write_is_missed_while_a_trigger_is(shop, other, new_process, outsider, idle, how):
    other.remember(shop.pk)
    session = outsider()
    getattr(session, "executescript", session.execute)(TAMPERING[how])

    for name in ("new", "newer"):
        session.execute(f"UPDATE shops_shop SET name = '{name}'")
        idle()
        assert [name_of(each.get(shop.pk)) for each in (new_process(), other)] == [name, name]

    migrate()
    idle()
    assert_whole(shop, other)


@pytest.mark.parametrize("how", ["DELETE FROM", pytest.param("TRUNCATE", marks=postgresql_only)])
def test_a_write_is_not_missed_if_its_change_is_removed_by_hand(shop, other, outsider, idle, how):
    other.remember(shop.pk)
    session = outsider()

    for statement in ("BEGIN", RENAME, f"{how} {CHANGE_TABLE}", "COMMIT"):
        session.execute(statement)
    idle()

    assert name_of(other.get(shop.pk)) == "new"


def test_migrate_removes_a_trigger_that_no_declaration_needs():
    body = f"EXECUTE FUNCTION {FUNCTION}()"
    if connection.vendor == "sqlite":
        body = "BEGIN SELECT 1; END"
    wanted = installed()
    sql(f"CREATE TRIGGER shopwatch_gone_insert AFTER INSERT ON auth_group {body}")

    migrate()

    assert installed() == wanted


@postgresql_only
def test_a_statement_of_very_many_rows_is_recorded_as_one(outsider):
    Shop.objects.bulk_create(Shop(name="old") for _ in range(MAX_ROWS + 1))

    outsider().execute(RENAME)

    assert backlog() == 1
