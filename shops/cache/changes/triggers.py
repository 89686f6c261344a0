"""The triggers that fill the change table inside each writer's own transaction.

That table is not a model, which keeps it out of dumpdata and flush.
"""

from dataclasses import replace
from typing import Any

from django.db import transaction

from . import postgresql, sqlite
from .catalog import CHANGE_TABLE, EVERYTHING, Catalog
from .session import run
from .watched import key_columns, watched_models

DIALECTS: dict[str, Any] = {"postgresql": postgresql, "sqlite": sqlite}


def has_change_table(connection: Any) -> bool:
    if dialect := DIALECTS.get(connection.vendor):
        connection.ensure_connection()
        return dialect.has_change_table(connection)
    return False


def read_catalog(connection: Any) -> Catalog:
    dialect, watched = DIALECTS[connection.vendor], watched_models()
    is_prepared = has_change_table(connection) and dialect.is_prepared(connection)
    tables = {t.name: t for t in dialect.tables(connection, watched) if t.name in watched}
    for table in tables.values():
        table.guarded = is_prepared and table.triggers == dialect.triggers_for(table)
    return Catalog(connection.vendor, tables, dialect.pure_functions(connection))


def reconcile(connection: Any, *, migrated: bool) -> None:
    """Leave exactly the triggers that the watched models need. If all is well, it only reads."""
    dialect, watched = DIALECTS[connection.vendor], watched_models()
    with transaction.atomic(using=connection.alias):
        if not dialect.is_prepared(connection):
            dialect.prepare(connection)
        for table in list(dialect.tables(connection, watched)):
            wanted = {}
            if table.name in watched and not table.obstacle:
                columns = [c for c in key_columns(watched[table.name]) if table.kinds.get(c)]
                compared = sorted({*columns, *table.comparable})
                wanted = dialect.triggers_for(replace(table, recorded=columns, compared=compared))
            if table.triggers != wanted:
                dialect.replace_triggers(connection, table, wanted)
                migrated = True
        if migrated:
            run(connection, f"INSERT INTO {CHANGE_TABLE} (table_name) VALUES ('{EVERYTHING}')")


def lift(connection: Any) -> None:
    """Before migrating: SQLite refuses to drop a column that a trigger names."""
    if connection.vendor == "sqlite" and has_change_table(connection):
        for table in list(sqlite.tables(connection, ())):
            sqlite.replace_triggers(connection, table, {})
