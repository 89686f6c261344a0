"""Notices writes to watched tables, and has them settled straight after their commit."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from django.utils.encoding import force_str

from ..clock import monotonic
from .cursors import OpenCursors, ReplayCursor
from .session import answered_at, in_transaction
from .triggers import DIALECTS
from .watched import tables_written_through
from .writer import Writer

_NOT_A_WRITE = re.compile(r"\s*((SELECT|CREATE|ALTER|DROP)\b[^;]*+;?\s*$|CREATE TRIGGER )", re.I)
_WRITE = re.compile(r"\b(INSERT|UPDATE|DELETE|TRUNCATE|MERGE|REPLACE)\b", re.I)

# Connections that this context opened or wrote through. Async code has no other way to find them.
_written_through: ContextVar[frozenset[Any]] = ContextVar("written_through", default=frozenset())


class _Deferred(threading.local):
    hooks: "set[Hook] | None" = None


_deferred = _Deferred()


@contextmanager
def deferred_invalidation() -> Iterator[None]:
    """Invalidate for all of this thread's commits once, when the block ends.

    Until then a read, even in this thread, may return what was there before.
    """
    outer, _deferred.hooks, began = _deferred.hooks, set(), monotonic()
    try:
        yield
    finally:
        hooks, _deferred.hooks = _deferred.hooks, outer
        for hook in hooks:
            hook.settle(began)


def has_uncommitted_writes() -> bool:
    return any(map(in_transaction, _written_through.get()))


def finish_open_statements(connection: Any) -> None:
    for wrapper in connection.execute_wrappers:
        if isinstance(wrapper, Hook):
            with connection.wrap_database_errors:
                wrapper.open_cursors.finish()


def sql_text(sql: Any) -> str:
    """psycopg also takes bytes and its own composed statements."""
    if isinstance(sql, str):
        return sql
    return force_str(sql, errors="replace") if isinstance(sql, bytes) else sql.as_string()


class Hook:
    """An execute wrapper that also wraps commit.

    on_commit would not do: it runs after the project's own callbacks, which may read the cache
    or raise, and never with autocommit off.
    """

    def __init__(self, connection: Any, writer_of: Callable[[str], Writer]) -> None:
        self.open_cursors = OpenCursors()
        self._connection, self._writer_of = connection, writer_of
        self._tables: set[str] = set()  # Written since the last settling.
        self._rows = 0
        self._awaits_commit = self._is_atomic = False
        self._commit, self._rollback = connection.commit, connection.rollback

    def __call__(
        self, execute: Callable[..., Any], sql: object, params: Any, many: bool, context: Any
    ) -> Any:
        connection, cursor = self._connection, context["cursor"]
        if tables := _tables_written(sql_text(sql)):
            self._tables |= tables
            self._await_commit()
            if connection not in _written_through.get():
                _written_through.set(_written_through.get() | {connection})
        result = execute(sql, params, many, context)
        answered_at[connection.alias] = monotonic()
        if tables:
            self._rows += max(0, cursor.rowcount)
        if connection.vendor == "sqlite" and cursor.description:
            self.open_cursors.add(result := ReplayCursor.inside(cursor))
        if self._awaits_commit and not in_transaction(connection):
            self._committed()
        return result

    def commit(self) -> None:
        self._commit()
        if self._awaits_commit and self._is_atomic:
            # atomic() turns autocommit back on next, which raises if a drain has lost the
            # connection. So settle after that, as the first of the commit's callbacks.
            self._connection.run_on_commit.insert(0, (set(), self._committed, False))
        elif self._awaits_commit:
            self._committed()

    def rollback(self) -> None:
        self._awaits_commit = False
        self._rollback()

    def settle(self, write_began: float) -> None:
        if _deferred.hooks is not None:
            _deferred.hooks.add(self)
        elif in_transaction(self._connection):
            self._await_commit()
        else:
            tables, rows = self._tables, self._rows
            self._tables, self._rows = set(), 0
            self._writer_of(self._connection.alias).settle(
                self._connection, tables, rows, write_began
            )

    def _await_commit(self) -> None:
        self._awaits_commit = True
        self._is_atomic = self._connection.in_atomic_block and self._connection.commit_on_exit

    def _committed(self) -> None:
        self._awaits_commit = False
        with self._connection.wrap_database_errors:
            self.open_cursors.finish()
        self.settle(monotonic())


def _tables_written(sql: str) -> set[str]:
    if _NOT_A_WRITE.match(sql) or not _WRITE.search(sql):
        return set()
    reach = tables_written_through()
    return {table for name in _names(*reach).findall(sql) for table in reach[name.lower()]}


@lru_cache(maxsize=1)
def _names(*tables: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, tables))})\b" if tables else "(?!)", re.I)


def install(connection: Any, writer_of: Callable[[str], Writer]) -> None:
    # Now, too: a task that writes later changes only its own copy of the context.
    _written_through.set(_written_through.get() | {connection})
    wrappers = connection.execute_wrappers
    if connection.vendor in DIALECTS and not any(isinstance(each, Hook) for each in wrappers):
        hook = Hook(connection, writer_of)
        # execute_wrapper() removes the last wrapper on exit, so ours goes first.
        wrappers.insert(0, hook)
        connection.commit, connection.rollback = hook.commit, hook.rollback
