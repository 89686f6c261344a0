"""Ends a SQLite connection's open statements without losing their rows.

A statement with RETURNING commits only once it has ended. An open SELECT pins its snapshot, and
SQLite refuses a write from a pinned snapshot after anyone else has written, as a drain does. So
saving rows inside a loop over iterator() would fail with "database is locked".
"""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any
from weakref import WeakSet


class OpenCursors:
    def __init__(self) -> None:
        self._cursors: WeakSet[_Cursor] = WeakSet()

    def add(self, wrapper: Any) -> "_Cursor":
        """Take over the rows of a Django cursor that has just run a statement."""
        if not isinstance(wrapper.cursor, _Cursor):
            wrapper.cursor = _Cursor(wrapper.cursor)
        self._cursors.add(wrapper.cursor)
        return wrapper.cursor

    def read_ahead(self) -> None:
        for cursor in list(self._cursors):
            with suppress(sqlite3.ProgrammingError):  # It has been closed.
                cursor.read_ahead()
        self._cursors.clear()


class _Cursor:
    def __init__(self, cursor: sqlite3.Cursor) -> None:
        self._cursor = cursor
        self._rows: Iterator[Any] = cursor

    def read_ahead(self) -> None:
        self._rows = iter(self.fetchall())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("execute"):
            self._rows = self._cursor
        return getattr(self._cursor, name)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._rows)

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Any]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)
