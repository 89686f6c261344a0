from typing import Any

from django.db import migrations, router

from shops.cache.watching import triggers as first_version

# Ids are never reused, because a drain deletes the ids that it read.
ID_COLUMN = {
    "sqlite": "integer PRIMARY KEY AUTOINCREMENT",
    "postgresql": "bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY",
}


def is_a_tenants_schema(connection: Any) -> bool:
    """django-tenants migrates each in turn, but all must share the public schema's change table."""
    if connection.vendor != "postgresql" or router.allow_migrate(connection.alias, "shopcache"):
        return False
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE pg_class.oid = to_regclass('shopcache_changed_row') AND nspname <> current_schema"
        )
        return bool(cursor.fetchone())


class ReplaceChangeTable(migrations.operations.base.Operation):
    """Not RunPython, which a router would keep out of a watched model's second database.

    Each version bypasses its cache while its own triggers are missing, so both can run meanwhile.
    """

    reduces_to_sql = False

    def state_forwards(self, app_label: str, state: Any) -> None:
        pass

    def database_forwards(self, app_label: str, schema_editor: Any, *_: Any, **__: Any) -> None:
        if id_column := ID_COLUMN.get(schema_editor.connection.vendor):
            first_version.drop_table(schema_editor.connection)
            if is_a_tenants_schema(schema_editor.connection):
                return
            # Unlogged, it is in no publication, whose ids would clash with a subscriber's own.
            kind = "UNLOGGED" if schema_editor.connection.vendor == "postgresql" else ""
            schema_editor.execute(
                f"CREATE {kind} TABLE shopcache_changed_row (id {id_column}, table_name text NOT NULL, key_values text)"
            )

    def database_backwards(self, app_label: str, schema_editor: Any, *_: Any, **__: Any) -> None:
        connection = schema_editor.connection
        if connection.vendor not in ID_COLUMN or is_a_tenants_schema(connection):
            return
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("DROP FUNCTION IF EXISTS shopcache_record_rows CASCADE")
            else:
                cursor.execute(
                    "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'shopwatch_*'"
                )
                for (name,) in cursor.fetchall():
                    cursor.execute(f"DROP TRIGGER {schema_editor.quote_name(name)}")
            cursor.execute("DROP TABLE shopcache_changed_row")
        first_version.create_table(connection)

    def describe(self) -> str:
        return "Record each changed row's key columns"


class Migration(migrations.Migration):
    dependencies = (("shopcache", "0001_initial"),)
    operations = (ReplaceChangeTable(),)
