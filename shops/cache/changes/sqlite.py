"""The SQL for SQLite."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import sqlparse
from django.db import OperationalError

from .catalog import CHANGE_TABLE, CHANGED_COLUMNS, MAX_ROWS, Kind, Table
from .session import is_in_memory, run

BEGIN_ROUND = ""
# As bytes, because another program may have written text that is not UTF-8.
READ_CHANGES = (
    f"SELECT id, table_name, CAST(key_values AS blob) FROM {CHANGE_TABLE} LIMIT {MAX_ROWS + 1}"
)

_RECORD = f"INSERT INTO {CHANGE_TABLE} (table_name, key_values) SELECT"
# SQLite ignores the case of ASCII letters only, so a name in Python's lower case may not be found.
_COLUMNS = "SELECT lower(name), type, pk FROM pragma_table_xinfo(?)"
# A column that a trigger names cannot be dropped. Nor can one that has an index.
_INDEXED = (
    "SELECT lower(c.name) FROM pragma_index_list(?) i, pragma_index_info(i.name) c "
    "WHERE c.name NOT NULL"
)
_NOT_NULL = 'SELECT lower(name) FROM pragma_table_xinfo(?) WHERE "notnull"'
_RECORDED_COLUMN = re.compile(r'CAST\(new\."((?:[^"]|"")*)" AS text\)')
_COMPARED_COLUMN = re.compile(r'typeof\(new\."((?:[^"]|"")*)"\)')


def timer_options(usual: dict[str, Any]) -> dict[str, Any]:
    return usual | {"timeout": 1}  # So that a lock is not taken for a hang.


def is_no_answer(error: Any) -> bool:
    return bool(re.search("unable to open|disk I/O", str(error)))


def has_change_table(connection: Any) -> bool:
    return bool(run(connection, "SELECT 1 FROM sqlite_master WHERE name = ?", [CHANGE_TABLE]))


def stamp(connection: Any) -> object:
    """A value that changes with the schema, and when the file is replaced by another."""
    file = is_in_memory(connection) or os.stat(run(connection, "PRAGMA database_list")[0][2]).st_ino
    return file, run(connection, "PRAGMA schema_version")


def progress(connection: Any) -> tuple[int, ...]:
    """The last id deleted and the last one used.

    Only a restore makes either go down, or has an id deleted that no drain reported as used.
    """
    used = f"coalesce((SELECT seq FROM sqlite_sequence WHERE name = '{CHANGE_TABLE}'), 0)"
    deleted = f"coalesce((SELECT min(id) - 1 FROM {CHANGE_TABLE}), {used})"
    return run(connection, f"SELECT {deleted}, {used}")[0]


def pure_functions(connection: Any) -> frozenset[str]:
    return frozenset()


def tables(connection: Any, names: Collection[str]) -> Iterator[Table]:
    """Those with one of these names, and any other that has our triggers."""
    schema = run(connection, "SELECT type, name, lower(tbl_name), sql FROM sqlite_master")
    triggers: dict[str, dict[str, str]] = {}
    for kind, name, table, sql in schema:
        if kind == "trigger" and name.startswith("shopwatch_"):
            triggers.setdefault(table, {})[name] = sql
    index_sql = {name: sql for kind, name, _, sql in schema if kind == "index"}
    for kind, _, table, sql in schema:
        if kind in ("table", "view") and (table in names or table in triggers):
            is_plain = sql.upper().startswith("CREATE TABLE")
            columns = run(connection, _COLUMNS, [table])
            installed = triggers.get(table, {})
            update = installed.get(f"shopwatch_{table}_update", "")
            yield Table(
                table,
                _quoted(table),
                {name: _kind(declared, sql) for name, declared, _ in columns},
                _foreign_keys(connection, table),
                installed,
                recorded=_named(_RECORDED_COLUMN, update),
                compared=_named(_COMPARED_COLUMN, update),
                comparable=[name for (name,) in run(connection, _INDEXED, [table])],
                obstacle="" if is_plain else "is a view or a virtual table",
                facts=_clashes(connection, table, columns, index_sql),
                not_null=[name for (name,) in run(connection, _NOT_NULL, [table])],
            )


def _named(pattern: re.Pattern[str], trigger: str) -> list[str]:
    return list(dict.fromkeys(name.replace('""', '"') for name in pattern.findall(trigger)))


def _kind(declared: str, table_sql: str) -> Kind | None:
    if "INT" in declared.upper():
        return "integer"
    is_text = re.search("CHAR|CLOB|TEXT", declared, re.I)
    return "text" if is_text and "COLLATE" not in table_sql.upper() else None


def _foreign_keys(connection: Any, table: str) -> dict[str, tuple[str, str]]:
    sql = (
        'SELECT lower("from"), lower("table"), lower("to") FROM pragma_foreign_key_list(?) '
        "GROUP BY id HAVING count(*) = 1"
    )
    return {column: (target, key) for column, target, key in run(connection, sql, [table])}


def _clashes(connection: Any, table: str, columns: list[Any], index_sql: Any) -> list[str]:
    """Conditions for the rows that share a unique value with `new`, the primary key's first."""
    names = [_quoted(name) for name, _, _ in columns]
    primary = [_quoted(name) for name, _, in_key in columns if in_key] or ["rowid"]
    found = [" AND ".join(f"{name} = new.{name}" for name in primary)]
    unique = 'SELECT name FROM pragma_index_list(?) WHERE "unique" ORDER BY 1'
    for (index,) in run(connection, unique, [table]):
        if sql := index_sql.get(index):  # It may have expressions and a WHERE.
            terms, where = _split_index(sql)
        else:
            parts = run(
                connection, "SELECT name, coll FROM pragma_index_xinfo(?) WHERE key", [index]
            )
            terms, where = ", ".join(f"{_quoted(n)} COLLATE {c}" for n, c in parts), ""
        used = [n for n in names if re.search(rf"(?<!\w){re.escape(n[1:-1])}(?!\w)", terms, re.I)]
        new_row = ", ".join(f"new.{name} AS {name}" for name in used)
        found.append(f"({terms}) = (SELECT {terms} FROM (SELECT {new_row})){where}")
    return found


def _split_index(sql: str) -> tuple[str, str]:
    """A CREATE INDEX's terms without their directions, and its condition."""
    tokens = sqlparse.parse(sql)[0].flatten()
    words = [" " if token.ttype in sqlparse.tokens.Comment else token.value for token in tokens]
    start = end = words.index("(")
    while words[start : end + 1].count("(") > words[start : end + 1].count(")"):
        end += 1
    terms = "".join(word for word in words[start + 1 : end] if word.upper() not in ("ASC", "DESC"))
    condition = "".join(words[end + 1 :]).strip()[len("WHERE") :]
    return terms, condition and f" AND ({condition})"


def triggers_for(table: Table) -> dict[str, Any]:
    """Each names only its own table and the change table, so a migration can rebuild either."""

    def record(row: str, rest: str = "", *more: str) -> str:
        pairs = (f"{_text(name)}, CAST({row}.{_quoted(name)} AS text)" for name in table.recorded)
        return f"{_RECORD} {_text(table.name)}, json_object({', '.join([*pairs, *more])}){rest};"

    tests = ", ".join(f"({_text(name)}, {_has_changed(name)})" for name in table.compared)
    names = f"SELECT json_group_array(column1) FROM (VALUES {tests or '(0, 0)'}) WHERE column2"
    changed = f"{_text(CHANGED_COLUMNS)}, json(({names}))"
    # OR REPLACE removes the rows that clash, and fires no trigger for them.
    same_key, other, rows = table.facts[0], table.sql_name, f" FROM {table.sql_name} WHERE "
    not_itself = f" AND NOT ({same_key.replace('= new.', '= old.')})"
    moved = " OR ".join(map(_has_changed, table.recorded)) or "0"
    bodies = {
        "insert": ("AFTER INSERT", record("new")),
        "update": (
            "AFTER UPDATE",
            record("old", "", changed) + record("new", f" WHERE {moved}", changed),
        ),
        "delete": ("AFTER DELETE", record("old")),
        "insert_clash": ("BEFORE INSERT", "".join(record(other, rows + c) for c in table.facts)),
        "update_clash": (
            "BEFORE UPDATE",
            "".join(record(other, rows + clash + not_itself) for clash in table.facts),
        ),
    }
    named = {f"shopwatch_{table.name}_{event}": parts for event, parts in bodies.items()}
    return {
        name: f"CREATE TRIGGER {_quoted(name)} {when} ON {table.sql_name} BEGIN {body} END"
        for name, (when, body) in named.items()
    }


def _has_changed(column: str) -> str:
    """Also from "a" to "A" under NOCASE, and from 1 to 1.0."""
    old, new = f"old.{_quoted(column)}", f"new.{_quoted(column)}"
    return f"{new} IS NOT {old} COLLATE BINARY OR typeof({new}) <> typeof({old})"


def replace_triggers(connection: Any, table: Table, triggers: dict[str, Any]) -> None:
    for name in table.triggers:
        run(connection, f"DROP TRIGGER {_quoted(name)}")
    for name, sql in triggers.items():
        run(connection, f"DROP TRIGGER IF EXISTS {_quoted(name)}")  # Left on a renamed table.
        run(connection, sql)


def is_prepared(connection: Any) -> bool:
    return True


def prepare(connection: Any) -> None:
    """The triggers need nothing beside them."""


@contextmanager
def outside_transactions(connection: Any) -> Iterator[None]:
    yield  # Every write here begins and ends its own.


def delete(connection: Any, ids: Collection[int]) -> None:
    # Ids commit in order, since there is one writer at a time.
    _write_unless_busy(connection, f"DELETE FROM {CHANGE_TABLE} WHERE id <= {max(ids)}")


def fold(connection: Any, rows: int) -> None:
    """Replace up to that many changes by one new change for each of their tables."""
    last = f"SELECT coalesce(max(id), 0) FROM (SELECT id FROM {CHANGE_TABLE} LIMIT {rows})"
    first = f"SELECT min(id) FROM {CHANGE_TABLE}"  # It stays, so that `progress` does not move.
    some = f"FROM {CHANGE_TABLE} WHERE id > ({first}) AND id <= {run(connection, last)[0][0]}"
    insert = f"INSERT INTO {CHANGE_TABLE} (table_name) SELECT DISTINCT table_name {some}"
    _write_unless_busy(connection, insert, f"DELETE {some}")


def _write_unless_busy(connection: Any, *statements: str) -> None:
    """Rather than wait for the one write lock, leave it to a later drain."""
    driver = connection.connection
    usual = {
        name: run(connection, f"PRAGMA {name}")[0][0] for name in ("busy_timeout", "synchronous")
    }
    run(connection, "PRAGMA busy_timeout = 0")
    if run(connection, "PRAGMA journal_mode") == [("wal",)]:
        run(connection, "PRAGMA synchronous = NORMAL")  # If lost in a power cut, it is done again.
    try:
        for sql in ("BEGIN IMMEDIATE", *statements, "COMMIT"):
            run(connection, sql)
    except OperationalError as error:
        if "locked" not in str(error):
            raise
    finally:
        driver.rollback()
        for name, value in usual.items():
            run(connection, f"PRAGMA {name} = {value}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
