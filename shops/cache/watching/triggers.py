"""The change table, and the triggers that fill it inside each writer's own transaction.

The table is not a model, which keeps it out of dumpdata and flush.
"""

from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Connection

from ..payloads.dependencies import Dependency, watched

TABLE = "shopcache_change"
EVERYTHING = "*"  # As a change row's name: anything may have changed.
MAX_ROWS = 1000  # More changes than this at once are recorded and drained as EVERYTHING.

EVENTS = {
    "sqlite": ("insert", "update", "delete"),
    "postgresql": ("insert", "update", "delete", "truncate"),
}
_ID_COLUMN = {  # Never reused: a drain deletes the ids that it read.
    "sqlite": "integer PRIMARY KEY AUTOINCREMENT",
    "postgresql": "bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY",
}
_INSTALLED = {
    "sqlite": "SELECT name, tbl_name, 1 FROM sqlite_master "
    "WHERE type = 'trigger' AND name GLOB 'shopcache_*'",
    "postgresql": "SELECT tgname, relname, tgenabled IN ('O', 'A') FROM pg_trigger "
    "JOIN pg_class ON pg_class.oid = tgrelid "
    "WHERE tgname ~ '^shopcache_' AND pg_table_is_visible(tgrelid)",
}
_STAMP = {
    "sqlite": "PRAGMA schema_version",
    "postgresql": "SELECT oid, xmin::text FROM pg_trigger WHERE tgname ~ '^shopcache_' ORDER BY 1",
}
# The column is looked up when the trigger fires, so that renaming it breaks no write.
_POSTGRESQL_FUNCTION = f"""
CREATE OR REPLACE FUNCTION shopcache_record() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  query CONSTANT text := 'SELECT array(SELECT %I::text FROM %I LIMIT {MAX_ROWS + 1})';
  old_ids text[] := array[]::text[];
  new_ids text[] := array[]::text[];
BEGIN
  IF TG_OP <> 'TRUNCATE'
      AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = TG_RELID AND attname = TG_ARGV[1]::name)
  THEN
    IF TG_OP <> 'INSERT' THEN EXECUTE format(query, TG_ARGV[1], 'old_rows') INTO old_ids; END IF;
    IF TG_OP <> 'DELETE' THEN EXECUTE format(query, TG_ARGV[1], 'new_rows') INTO new_ids; END IF;
    IF greatest(cardinality(old_ids), cardinality(new_ids)) <= {MAX_ROWS} THEN
      INSERT INTO {{schema}}.{TABLE} (name, value)
      SELECT DISTINCT TG_ARGV[0], id FROM unnest(old_ids || new_ids) id WHERE id IS NOT NULL;
      RETURN NULL;
    END IF;
  END IF;
  INSERT INTO {{schema}}.{TABLE} (name) VALUES ('{EVERYTHING}');
  RETURN NULL;
END $$"""


def create_table(connection: Connection) -> None:
    if id_column := _ID_COLUMN.get(connection.vendor):
        _run(connection, f"CREATE TABLE {TABLE} (id {id_column}, name text NOT NULL, value text)")


def drop_table(connection: Connection) -> None:
    if connection.vendor in EVENTS:
        for name, table in _installed(connection):
            _drop(connection, name, table)
        if connection.vendor == "postgresql":
            _run(connection, "DROP FUNCTION IF EXISTS shopcache_record")
        _run(connection, f"DROP TABLE {TABLE}")


def has_table(connection: Connection) -> bool:
    return connection.vendor in EVENTS and TABLE in connection.introspection.table_names()


def unguarded_tables(connection: Connection) -> list[str]:
    """The watched tables on which a write could go unrecorded."""
    if connection.vendor not in EVENTS:
        return sorted({each.table for each in watched.get(connection.alias, {}).values()})
    installed = _installed(connection)
    return sorted({key[1] for key in _wanted(connection) if not installed.get(key)})


def stamp(connection: Connection) -> object:
    """A value that changes when a trigger is disabled or dropped, even if it is put back."""
    with connection.cursor() as cursor:
        cursor.execute(_STAMP[connection.vendor])
        return cursor.fetchall()


def reconcile(connection: Connection, *, migrated: bool) -> None:
    """Leave exactly the triggers that the declarations need and the schema allows."""
    with transaction.atomic(using=connection.alias):
        tables = connection.introspection.table_names()
        columns = {  # Once for each table: this runs after every TransactionTestCase.
            table: _columns(connection, table)
            for table in {table for _, table in _wanted(connection)}.intersection(tables)
        }
        wanted = {
            key: (dependency, event)
            for key, (dependency, event) in _wanted(connection).items()
            if dependency.field.column in columns.get(dependency.table, ())
        }
        installed = _installed(connection)
        good = {key for key, enabled in installed.items() if enabled and key in wanted}
        for name, table in installed.keys() - good:
            _drop(connection, name, table)
        if connection.vendor == "postgresql":
            _create_function(connection)
        for key in sorted(wanted.keys() - good):
            _create(connection, key[0], *wanted[key])
        if migrated or wanted.keys() - good:
            _run(connection, f"INSERT INTO {TABLE} (name) VALUES ('{EVERYTHING}')")


def _wanted(connection: Connection) -> dict[tuple[str, str], tuple[Dependency, str]]:
    return {
        (f"shopcache_{dependency.name}_{event}", dependency.table): (dependency, event)
        for dependency in watched.get(connection.alias, {}).values()
        for event in EVENTS[connection.vendor]
    }


def _installed(connection: Connection) -> dict[tuple[str, str], bool]:
    with connection.cursor() as cursor:
        cursor.execute(_INSTALLED[connection.vendor])
        return {(name, table): enabled for name, table, enabled in cursor.fetchall()}


def _columns(connection: Connection, table: str) -> set[str]:
    with connection.cursor() as cursor:
        columns = connection.introspection.get_table_description(cursor, table)
    return {column.name for column in columns}


def _create_function(connection: Connection) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = %s::regclass",
            [TABLE],
        )
        cursor.execute(_POSTGRESQL_FUNCTION.format(schema=cursor.fetchone()[0]))
        cursor.execute("REVOKE ALL ON FUNCTION shopcache_record FROM PUBLIC")


def _create(connection: Connection, name: str, dependency: Dependency, event: str) -> None:
    table = connection.ops.quote_name(dependency.table)
    rows = {"insert": ["new"], "update": ["old", "new"], "delete": ["old"]}.get(event, [])
    head = f"CREATE TRIGGER {name} AFTER {event} ON {table}"
    if connection.vendor == "postgresql":
        tables = " ".join(f"{row} TABLE AS {row}_rows" for row in rows)
        call = f"shopcache_record('{dependency.name}', '{dependency.field.column}')"
        referencing = tables and f"REFERENCING {tables}"
        _run(connection, f"{head} {referencing} FOR EACH STATEMENT EXECUTE FUNCTION {call}")
        # Also in sessions that set the replica role to skip triggers, as restores do.
        _run(connection, f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}")
        return
    first, *second = (f"{row}.{connection.ops.quote_name(dependency.field.column)}" for row in rows)
    record = f"INSERT INTO {TABLE} (name, value) SELECT '{dependency.name}',"
    body = f"{record} {first};"
    for value in second:
        body += f" {record} {value} WHERE {value} IS NOT {first};"
    _run(connection, f"{head} BEGIN {body} END")


def _drop(connection: Connection, name: str, table: str) -> None:
    quote = connection.ops.quote_name
    where = f" ON {quote(table)}" if connection.vendor == "postgresql" else ""
    _run(connection, f"DROP TRIGGER {quote(name)}{where}")


def _run(connection: Connection, sql: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql)
