"""The drain: from rows of the change table to invalidations."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Connection

from ..payloads.dependencies import watched
from ..storage.store import Store
from .triggers import MAX_ROWS, TABLE

MAX_DEPENDANTS = 10_000  # Past this, a new epoch is cheaper than naming each.
_PURGE_ROWS = 50_000  # In one statement, which must end before it is taken to hang.


def drain(database: str, store: Store) -> None:
    """Invalidate for every change committed before this call, then delete its row."""
    connection = connections[database]
    dependencies = watched.get(database, {})
    done: set[int] = set()
    # A row may move away from a changed one just before we ask what depends on that. The move is
    # a change too, so look again: once for each query between a table and the cached model.
    for _ in range(1 + max((each.queries for each in dependencies.values()), default=0)):
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT id, name, value FROM {TABLE} LIMIT {MAX_ROWS + 1}")
            rows = cursor.fetchall()
        values = defaultdict(set)
        for row_id, name, value in rows:
            if row_id not in done:
                done.add(row_id)
                values[name].add(value)
        if len(rows) > MAX_ROWS or not values.keys() <= dependencies.keys():
            return _start_over(connection, store)
        names: set[str] = set()
        for name, changed in values.items():
            dependants = dependencies[name].dependants(changed - {None}, database, MAX_DEPENDANTS)
            if dependants is None:
                return _start_over(connection, store)
            names |= dependants
        store.invalidate(list(names))
        if not any(dependencies[name].queries for name in values):
            break
    if done:
        with _unless_busy(connection):
            _delete(connection, f"WHERE id IN ({', '.join(map(str, done))})")


def _start_over(connection: Connection, store: Store) -> None:
    """Forget all changes and replace the epoch. The rows stay if Redis fails."""
    with _unless_busy(connection), transaction.atomic(using=connection.alias):
        while _delete(connection, f"LIMIT {_PURGE_ROWS}") == _PURGE_ROWS:
            pass
        store.new_epoch()
        return
    store.new_epoch()  # SQLite was busy, and the rows will be drained again.


def _delete(connection: Connection, which: str) -> int:
    rows = f"SELECT id FROM {TABLE} {which}"
    if connection.vendor == "postgresql":
        # A delete lost in a crash only repeats an invalidation, so it need not wait for the disk.
        sql = (
            f"DELETE FROM {TABLE} WHERE id = ANY(ARRAY({rows} FOR UPDATE SKIP LOCKED)) "
            "AND set_config('synchronous_commit', 'off', true) = 'off'"
        )
    else:
        sql = f"DELETE FROM {TABLE} WHERE id IN ({rows})"
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.rowcount


@contextmanager
def _unless_busy(connection: Connection) -> Iterator[None]:
    """Skip the block rather than wait for SQLite's one write lock. A later drain will do it."""
    if connection.vendor != "sqlite":
        yield
        return
    driver = connection.connection
    (usual_ms,) = driver.execute("PRAGMA busy_timeout").fetchone()
    driver.execute("PRAGMA busy_timeout = 0")
    try:
        yield
    except OperationalError as error:
        if "locked" not in str(error):
            raise
    finally:
        driver.execute(f"PRAGMA busy_timeout = {usual_ms}")
