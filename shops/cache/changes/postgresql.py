"""The SQL for PostgreSQL."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from .catalog import CHANGE_TABLE, CHANGED_COLUMNS, EVERYTHING, MAX_ROWS, Table
from .session import run

FUNCTION = "shopcache_record_rows"
# The server's own time-out is an answer, so a lock is not taken for a hang.
BEGIN_ROUND = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 1000"
READ_CHANGES = f"SELECT id, table_name, key_values FROM {CHANGE_TABLE} LIMIT {MAX_ROWS + 1}"

_DRAINING = "shopcache.draining"  # A setting that marks our own deletes.
_TURNED_AWAY = re.compile(r"too many|connection slots|no more connections|authentication|pg_hba")

# Columns are looked up when the trigger fires, so that renaming or dropping one breaks no write.
# An update's old and new rows are paired by their place, and compared byte for byte. Were they ever
# paired wrongly, more columns would only seem changed. A trigger cannot read a virtual column.
_FUNCTION_BODY = f"""
DECLARE
  numbered CONSTANT text := '(SELECT row_number() OVER () shopcache_place, * FROM %s r)';
  old_source text := 'old_rows';
  new_source text := 'new_rows';
  how_many bigint;
  present int;
  old_keys text;
  new_keys text;
  tests text;
  changes text[];
BEGIN
  SELECT count(*) FILTER (WHERE is_key),
    string_agg(format('%L, o.%I::text', name, attname), ', ') FILTER (WHERE is_key),
    string_agg(format('%L, n.%I::text', name, attname), ', ') FILTER (WHERE is_key),
    string_agg(format(CASE attgenerated WHEN 'v' THEN '%1$L'
      ELSE 'CASE WHEN record_image_ne(ROW(o.%2$I), ROW(n.%2$I)) THEN %1$L END' END, name, attname), ', ')
  INTO present, old_keys, new_keys, tests
  FROM (SELECT attname, attgenerated, lower(attname) AS name, lower(attname) = ANY (TG_ARGV[1:]) is_key
        FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped) a;
  IF TG_OP = 'TRUNCATE' OR present <> TG_NARGS - 1 THEN
    how_many := {MAX_ROWS + 1};
  ELSIF TG_LEVEL = 'ROW' THEN
    SELECT 1, '(SELECT ($1).*)', '(SELECT ($2).*)' INTO how_many, old_source, new_source;
  ELSIF TG_OP = 'INSERT' THEN
    SELECT count(*) INTO how_many FROM (SELECT FROM new_rows LIMIT {MAX_ROWS + 1}) r;
  ELSE
    SELECT count(*) INTO how_many FROM (SELECT FROM old_rows LIMIT {MAX_ROWS + 1}) r;
  END IF;
  IF how_many > {MAX_ROWS} THEN
    INSERT INTO {{schema}}.{CHANGE_TABLE} (table_name) VALUES (TG_ARGV[0]);
  ELSIF how_many > 0 THEN
    EXECUTE format('SELECT array(%s)', CASE TG_OP
      WHEN 'INSERT' THEN format('SELECT json_build_object(%s)::text FROM %s n', new_keys, new_source)
      WHEN 'DELETE' THEN format('SELECT json_build_object(%s)::text FROM %s o', old_keys, old_source)
      ELSE format('SELECT unnest(ARRAY[json_build_object(%2$s)::text, json_build_object(%3$s)::text])
                   FROM %4$s, array_remove(ARRAY[%1$s], NULL) c (names)',
        tests,
        concat_ws(', ', old_keys, $$'{CHANGED_COLUMNS}', c.names$$),
        concat_ws(', ', new_keys, $$'{CHANGED_COLUMNS}', c.names$$),
        CASE how_many WHEN 1 THEN format('%s o, %s n', old_source, new_source)
        ELSE format(numbered || ' o JOIN ' || numbered || ' n USING (shopcache_place)', old_source, new_source) END)
      END) INTO changes USING OLD, NEW;
    INSERT INTO {{schema}}.{CHANGE_TABLE} (table_name, key_values)
    SELECT DISTINCT TG_ARGV[0], change FROM unnest(changes) change;
  END IF;
  RETURN NULL;
END"""  # noqa: E501

# Any restart is in it, since a restore or a failover takes one. So is any recovery from a crash,
# which resets the statistics and empties the change table. A row's xmin changes with the row.
_STAMP = f"""
WITH triggers AS (SELECT oid, xmin, tgrelid FROM pg_trigger WHERE tgfoid = to_regproc('{FUNCTION}')),
tables AS (SELECT oid, relname FROM pg_class WHERE oid IN (SELECT tgrelid FROM triggers))
SELECT pg_is_in_recovery(), extract(epoch FROM pg_postmaster_start_time())::text,
  (SELECT extract(epoch FROM stats_reset)::text FROM pg_stat_archiver),
  (SELECT oid FROM pg_database WHERE datname = current_database()),
  (SELECT xmin::text FROM pg_proc WHERE oid = to_regproc('{FUNCTION}')),
  pg_relation_filenode(to_regclass('{CHANGE_TABLE}')),
  (SELECT md5(string_agg(oid || ':' || xmin, ' ' ORDER BY oid)) FROM triggers),
  (SELECT md5(string_agg(concat(oid, relname, relnamespace, relrowsecurity,
                                CASE WHEN relispartition THEN relfilenode END), ' ' ORDER BY oid))
   FROM pg_class WHERE relname IN (SELECT relname FROM tables)),
  (SELECT sum(xmin::text::bigint) FROM pg_attribute
   WHERE attrelid = ANY (ARRAY(SELECT oid FROM tables)) AND attnum > 0),
  (SELECT sum(xmin::text::bigint) FROM pg_constraint WHERE conrelid IN (SELECT oid FROM tables)),
  (SELECT sum(xmin::text::bigint) FROM pg_inherits
   WHERE inhrelid IN (SELECT oid FROM tables) OR inhparent IN (SELECT oid FROM tables)),
  (SELECT sum(xmin::text::bigint) FROM pg_enum)
"""  # noqa: E501

_TABLES = f"""
SELECT lower(relname), c.oid::regclass::text, relkind::text, relrowsecurity,
  count(*) OVER (PARTITION BY lower(relname)) > 1,
  EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid),
  EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
  relkind = 'p' AND EXISTS (
    SELECT FROM pg_partition_tree(c.oid) JOIN pg_foreign_table ON ftrelid = relid),
  ARRAY(SELECT lower(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnotnull),
  (SELECT json_object_agg(lower(attname), CASE
      WHEN atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) THEN 'integer'
      WHEN atttypid = 'uuid'::regtype THEN 'uuid'
      WHEN atttypid IN ('text'::regtype, 'varchar'::regtype) AND collisdeterministic THEN 'text'
    END)::text
   FROM pg_attribute LEFT JOIN pg_collation o ON o.oid = attcollation
   WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  (SELECT json_object_agg(lower(a.attname), ARRAY[lower(f.relname), lower(b.attname)])::text
   FROM pg_constraint JOIN pg_class f ON f.oid = confrelid
   JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, conkey[1])
   JOIN pg_attribute b ON (b.attrelid, b.attnum) = (confrelid, confkey[1])
   WHERE conrelid = c.oid AND contype = 'f' AND convalidated AND conparentid = 0
     AND cardinality(conkey) = 1),
  (SELECT json_object_agg(tgname, json_build_array(tgtype, encode(tgargs, 'hex'), CASE
      WHEN tgqual IS NOT NULL OR tgattr <> '' THEN 'limited'
      WHEN relkind = 'p' AND EXISTS (
        SELECT FROM pg_partition_tree(c.oid) JOIN pg_trigger p ON p.tgrelid = relid
        WHERE p.tgname = t.tgname AND p.tgenabled <> t.tgenabled) THEN 'partly'
      ELSE tgenabled::text END))::text
   FROM pg_trigger t WHERE tgrelid = c.oid AND tgfoid = to_regproc('{FUNCTION}') AND tgparentid = 0)
FROM pg_class c
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relname <> '{CHANGE_TABLE}' AND (
  lower(relname) = ANY (%s) OR c.oid IN (
    SELECT tgrelid FROM pg_trigger WHERE tgfoid = to_regproc('{FUNCTION}') AND tgparentid = 0))
"""

# By name: the type that pg_trigger has for it, its events, and its transition tables.
_TRIGGERS = {
    "shopwatch_insert": (4, "INSERT", "REFERENCING NEW TABLE new_rows"),
    "shopwatch_update": (16, "UPDATE", "REFERENCING OLD TABLE old_rows NEW TABLE new_rows"),
    "shopwatch_delete": (8, "DELETE", "REFERENCING OLD TABLE old_rows"),
    "shopwatch_truncate": (32, "TRUNCATE", ""),
    "shopwatch_row": (29, "INSERT OR UPDATE OR DELETE", "FOR EACH ROW"),
}
_ENABLE = {"O": "ENABLE", "A": "ENABLE ALWAYS", "R": "ENABLE REPLICA"}


def timer_options(usual: dict[str, Any]) -> dict[str, Any]:
    """Not from the pool: callers hold its connections while they wait for the timer."""
    defaults = {"connect_timeout": 5, "fallback_application_name": "shopcache"}
    return defaults | {key: value for key, value in usual.items() if key != "pool"}


def is_no_answer(error: Any) -> bool:
    """Whether this error says that the server is away, and not that it is busy or refuses us."""
    state = getattr(error.__cause__, "sqlstate", None) or getattr(error.__cause__, "pgcode", None)
    return state.startswith(("08", "57P")) if state else not _TURNED_AWAY.search(str(error))


def has_change_table(connection: Any) -> bool:
    return run(connection, f"SELECT to_regclass('{CHANGE_TABLE}') IS NOT NULL")[0][0]


def stamp(connection: Any) -> object:
    """A value that changes whenever rows may have changed without a trigger firing."""
    ((is_standby, *facts),) = run(connection, _STAMP)
    if is_standby:
        raise RuntimeError("The database is a standby. Point the cache at its primary.")
    return facts


def progress(connection: Any) -> tuple[int, ...]:
    return ()  # The stamp tells of a restore.


def pure_functions(connection: Any) -> frozenset[str]:
    sql = (
        "SELECT lower(proname) FROM pg_proc GROUP BY 1 "
        "HAVING bool_and(provolatile = 'i' AND prokind = 'f' AND NOT proretset)"
    )
    return frozenset(name for (name,) in run(connection, sql))


def tables(connection: Any, names: Collection[str]) -> Iterator[Table]:
    """Those with one of these names, and any other that has our triggers."""
    for name, sql_name, *shape, columns, keys, installed in run(connection, _TABLES, [list(names)]):
        kind, has_policies, is_twin, has_parent, has_children, is_partly_foreign, not_null = shape
        obstacles = {
            "is a view or a foreign table": kind not in "rp",
            "has a foreign partition": is_partly_foreign,
            "has row-level security": has_policies,
            "has a namesake in another schema": is_twin,
            "is inherited by other tables": has_children and kind != "p",
        }
        triggers = {
            trigger: (trigger_type, bytes.fromhex(args).decode().split("\0")[:-1], enabled)
            for trigger, (trigger_type, args, enabled) in json.loads(installed or "{}").items()
        }
        yield Table(
            name,
            sql_name,
            kinds := json.loads(columns or "{}"),
            {column: tuple(target) for column, target in json.loads(keys or "{}").items()},
            triggers,
            recorded=next((args[1:] for _, args, _ in triggers.values()), []),
            compared=list(kinds),
            comparable=list(kinds),
            obstacle=next((text for text, applies in obstacles.items() if applies), ""),
            facts=kind == "p" or has_parent,
            not_null=not_null,
        )


def triggers_for(table: Table) -> dict[str, Any]:
    """Statement triggers are cheapest, but partitions and subscriptions fire only row triggers."""
    if table.facts:
        enabled = {"row": "A", "truncate": "A"}
    else:
        enabled = {"insert": "O", "update": "O", "delete": "O", "row": "R", "truncate": "A"}
    args = [table.name, *table.recorded]
    return {
        f"shopwatch_{event}": (_TRIGGERS[f"shopwatch_{event}"][0], args, when)
        for event, when in enabled.items()
    }


def replace_triggers(connection: Any, table: Table, triggers: dict[str, Any]) -> None:
    for name in table.triggers:
        run(connection, f"DROP TRIGGER {connection.ops.quote_name(name)} ON {table.sql_name}")
    for name, (_, args, when) in triggers.items():
        _, events, level = _TRIGGERS[name]
        call = connection.ops.compose_sql(f"{FUNCTION}({', '.join(['%s'] * len(args))})", args)
        run(
            connection,
            f"CREATE TRIGGER {name} AFTER {events} ON {table.sql_name} {level} "
            f"EXECUTE FUNCTION {call}; ALTER TABLE {table.sql_name} {_ENABLE[when]} TRIGGER {name}",
        )


def is_prepared(connection: Any) -> bool:
    """Whether our function is there as we wrote it, and guards the change table too."""
    sql = (
        f"SELECT prosrc FROM pg_proc p JOIN pg_trigger ON tgfoid = p.oid AND tgenabled = 'A' "
        f"WHERE p.oid = to_regproc('{FUNCTION}') AND tgrelid = '{CHANGE_TABLE}'::regclass"
    )
    return run(connection, sql) == [(_function_body(connection),)]


def prepare(connection: Any) -> None:
    run(
        connection,
        f"CREATE OR REPLACE FUNCTION {FUNCTION}() RETURNS trigger LANGUAGE plpgsql "
        f"SECURITY DEFINER SET search_path = pg_catalog, pg_temp "
        f"AS $body${_function_body(connection)}$body$; "
        f"REVOKE ALL ON FUNCTION {FUNCTION} FROM PUBLIC; "
        # Whoever else deletes changes, as by emptying every table, has perhaps changed anything.
        f"DROP TRIGGER IF EXISTS shopwatch_guard ON {CHANGE_TABLE}; "
        f"CREATE TRIGGER shopwatch_guard AFTER DELETE ON {CHANGE_TABLE} "
        f"WHEN (current_setting('{_DRAINING}', true) IS DISTINCT FROM 'on') "
        f"EXECUTE FUNCTION {FUNCTION}('{EVERYTHING}', ''); "
        f"ALTER TABLE {CHANGE_TABLE} ENABLE ALWAYS TRIGGER shopwatch_guard",
    )


def _function_body(connection: Any) -> str:
    schema = f"SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = '{CHANGE_TABLE}'"
    return _FUNCTION_BODY.format(schema=run(connection, f"{schema}::regclass")[0][0])


@contextmanager
def outside_transactions(connection: Any) -> Iterator[None]:
    """For a writer's drain: Django turns autocommit back on only after its commit has returned."""
    driver = connection.connection
    usual, driver.autocommit = driver.autocommit, True
    try:
        yield
    finally:
        if not driver.closed:
            driver.autocommit = usual


def delete(connection: Any, ids: Collection[int]) -> None:
    run(connection, _delete(f"WHERE id IN ({', '.join(map(str, ids))})"))


def fold(connection: Any, rows: int) -> None:
    """Replace up to that many changes by one new change for each of their tables."""
    run(
        connection,
        f"WITH gone AS ({_delete(f'LIMIT {rows}')} RETURNING table_name) "
        f"INSERT INTO {CHANGE_TABLE} (table_name) SELECT DISTINCT table_name FROM gone",
    )


def _delete(which: str) -> str:
    # As a subquery, the setting is made even if no row is left to delete.
    return (
        f"DELETE FROM {CHANGE_TABLE} WHERE (SELECT set_config('{_DRAINING}', 'on', true)) = 'on' "
        f"AND id = ANY (ARRAY(SELECT id FROM {CHANGE_TABLE} {which} FOR UPDATE SKIP LOCKED))"
    )
