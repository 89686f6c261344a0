"""What a request has read before its handler: who the caller is, their rights, their tenant.

It becomes part of a view's key, so a change to any of it is a new entry, with no trigger needed.
"""

import pickle
from contextvars import ContextVar
from typing import Any

from django.conf import settings

from ..engine.entry import Entry

MAX_ROWS = 2000  # Every GET keeps its rows until it ends, whether or not its view is cached.
SESSIONS = "django_session"  # The key has the session's contents, without its moving expiry date.
MIDDLEWARE = "shops.cache.middleware.RecordReads"


def is_recorded() -> bool:
    return MIDDLEWARE in settings.MIDDLEWARE[:1]


class Trail:
    __slots__ = ("about_caller", "reads", "rows_left")

    def __init__(self) -> None:
        self.reads: list[object] = []
        self.about_caller: list[object] = []  # What authentication and permissions read.
        self.rows_left = MAX_ROWS  # Below zero, some reads are missing from it.

    def add_rows(self, sql: str, rows: list[Any]) -> None:
        """The parameters are left out, because one may be the time."""
        if SESSIONS not in sql:
            self.rows_left -= max(1, len(rows))
            self.reads.append((sql, rows))

    def add_entry(self, entry: Entry) -> None:
        self.reads.append(entry.etag)
        if entry.cause and not entry.body:  # Its value is not known here.
            self.rows_left = -1

    def add_value(self, value: object) -> None:
        """Something from Django's cache, which may stand in for rows."""
        self.rows_left -= 1
        try:
            self.reads.append(pickle.dumps(value))
        except Exception:
            self.rows_left = -1

    def take_since(self, count: int) -> list[object]:
        taken, self.reads[count:] = self.reads[count:], []
        return taken


current: ContextVar[Trail | None] = ContextVar("trail", default=None)
