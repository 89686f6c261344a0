"""The change table of schema version 1, which the second migration replaces."""

from django.db.backends.base.base import BaseDatabaseWrapper as Connection

_ID_COLUMN = {
    "sqlite": "integer PRIMARY KEY AUTOINCREMENT",
    "postgresql": "bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY",
}


def create_table(connection: Connection) -> None:
    if id_column := _ID_COLUMN.get(connection.vendor):
        with connection.cursor() as cursor:
            cursor.execute(
                f"CREATE TABLE shopcache_change (id {id_column}, name text NOT NULL, value text)"
            )


def drop_table(connection: Connection) -> None:
    """Drop it with the triggers that fill it."""
    if connection.vendor not in _ID_COLUMN:
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DROP FUNCTION IF EXISTS shopcache_record CASCADE")
        else:
            cursor.execute(
                "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'shopcache_*'"
            )
            for (name,) in cursor.fetchall():
                cursor.execute(f"DROP TRIGGER {name}")
        cursor.execute("DROP TABLE shopcache_change")
