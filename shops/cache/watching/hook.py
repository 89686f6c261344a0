"""Notices writes to watched tables, and holds the writer until every reader can see them."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from time import monotonic
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper as Connection
from django.utils.encoding import force_str

from ..database.workers import in_transaction
from ..errors import RedisDown, logger
from ..payloads.dependencies import watched
from ..runtime import runtimes, thread_connections
from . import triggers
from .read_ahead import OpenCursors

_NOT_A_WRITE = re.compile(r"\s*((SELECT|CREATE|ALTER|DROP)\b[^;]*+;?\s*$|CREATE TRIGGER )", re.I)
_WRITE = re.compile(r"\b(INSERT|UPDATE|DELETE|TRUNCATE|MERGE|REPLACE)\b", re.I)


class _Deferred(threading.local):
    databases: set[str] | None = None


_deferred = _Deferred()


@contextmanager
def deferred_invalidation() -> Iterator[None]:
    """Invalidate for all of this thread's commits once, when the block ends.

    Until then a read, even in this thread, may return what was there before.
    """
    outer, _deferred.databases, began = _deferred.databases, set(), monotonic()
    try:
        yield
    finally:
        databases, _deferred.databases = _deferred.databases, outer
        for database in databases:
            settle(connections[database], began)


def settle(connection: Connection, write_began: float | None = None) -> None:
    """Make what this connection has committed visible to every later read."""
    if _deferred.databases is not None:
        _deferred.databases.add(connection.alias)
        return
    runtime = runtimes[connection.alias]
    # Without Redis the change rows stay, and every process drains them before it reads again.
    with suppress(RedisDown):
        try:
            runtime.keeper.settle(write_began)
        except RedisDown:
            raise
        except Exception as error:
            # We cannot learn what was written. If the database went away just after the commit,
            # this raises, as it would have just before: emptying the cache now would leave
            # nothing to serve, and returning would claim that readers can see the write.
            if _has_change_table(connection):
                logger.warning("A drain failed, so the whole cache is invalidated: %s", error)
                runtime.invalidate(None)


def _has_change_table(connection: Connection) -> bool:
    was_idle = not in_transaction(connection)
    found = triggers.has_table(connection)
    if was_idle:
        connection.connection.rollback()  # With autocommit off, asking began a transaction.
    return found


@cache
def watched_tables(database: str) -> re.Pattern[str]:
    models = [dependency.model for dependency in watched.get(database, {}).values()]
    for model in models:  # Grows: deletes that the database cascades name another table.
        for field in model._meta.concrete_fields:
            on_delete = getattr(field.remote_field, "on_delete", None)
            if hasattr(on_delete, "operation") and field.related_model not in models:
                models.append(field.related_model)  # type: ignore[arg-type]
    tables = "|".join(re.escape(model._meta.db_table) for model in models)
    return re.compile(rf"\b({tables})\b" if tables else "(?!)", re.I)


class Hook:
    """An execute wrapper that also wraps commit.

    on_commit would not do: it runs after the project's own callbacks, which may read the cache
    or raise, and never with autocommit off.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._written = False
        self._open_cursors = OpenCursors()
        self._commit, self._rollback = connection.commit, connection.rollback

    def __call__(
        self, execute: Callable[..., Any], sql: object, params: Any, many: bool, context: Any
    ) -> Any:
        self._written = self._written or self._is_write(sql)
        result = execute(sql, params, many, context)
        if self._connection.vendor == "sqlite" and context["cursor"].description:
            result = self._open_cursors.add(context["cursor"])
        if self._written and not in_transaction(self._connection):
            self._settle()
        return result

    def commit(self) -> None:
        self._commit()
        if self._written:
            self._settle()

    def rollback(self) -> None:
        self._written = False
        self._rollback()

    def _is_write(self, sql: Any) -> bool:
        if not isinstance(sql, str):  # psycopg also takes bytes and its own composed statements.
            sql = sql.as_string() if hasattr(sql, "as_string") else force_str(sql, errors="ignore")
        if _NOT_A_WRITE.match(sql):
            return False
        return bool(watched_tables(self._connection.alias).search(sql) and _WRITE.search(sql))

    def _settle(self) -> None:
        self._written = False
        with self._connection.wrap_database_errors:
            self._open_cursors.read_ahead()
        settle(self._connection)


def install(connection: Any, **_: object) -> None:
    """Receives connection_created, which fires at every reconnect."""
    thread_connections.by_alias.pop(connection.alias, None)
    if connection.vendor in triggers.EVENTS and not any(
        isinstance(wrapper, Hook) for wrapper in connection.execute_wrappers
    ):
        hook = Hook(connection)
        connection.execute_wrappers.insert(0, hook)  # Others pop the last one.
        connection.commit, connection.rollback = hook.commit, hook.rollback
