"""Reading a statement's rows ahead, without taking them from whoever ran it."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any
from weakref import WeakSet


class ReplayCursor:
    """Stands in for a driver's cursor."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor
        self._rows: Iterator[Any] | None = None  # Those read ahead.

    @classmethod
    def inside(cls, wrapper: Any) -> "ReplayCursor":
        """Take over the rows of a Django cursor that has just run a statement."""
        if not isinstance(wrapper.cursor, cls):
            wrapper.cursor = cls(wrapper.cursor)
        return wrapper.cursor

    def read_ahead(self) -> None:
        self._rows = iter(self.fetchall())

    def peek(self, limit: int) -> list[Any]:
        """Up to that many of the next rows."""
        rows = self.fetchmany(limit)
        rest = chain.from_iterable(iter(lambda: list(self._cursor.fetchmany(limit)), []))
        self._rows = chain(rows, (self._rows or rest) if len(rows) == limit else ())
        return rows

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("execute", "callproc", "nextset")):
            self._rows = None
        return getattr(self._cursor, name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fetchone, None)

    def __next__(self) -> Any:
        return next(iter(self))

    def fetchone(self) -> Any:
        return self._cursor.fetchone() if self._rows is None else next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Any]:
        return (
            self._cursor.fetchmany(size) if self._rows is None else list(islice(self._rows, size))
        )

    def fetchall(self) -> list[Any]:
        return self._cursor.fetchall() if self._rows is None else list(self._rows)


class OpenCursors(WeakSet[ReplayCursor]):
    """A SQLite connection's unfinished statements.

    One with RETURNING commits only once it has ended. An open SELECT pins its snapshot: a load
    would see old rows, and a write would fail as locked once a drain had written.
    """

    def finish(self) -> None:
        while self:
            with suppress(sqlite3.ProgrammingError, KeyError):  # It has been closed, or collected.
                self.pop().read_ahead()
