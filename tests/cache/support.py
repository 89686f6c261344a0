"""What the cache's tests use to put the steps of a race in order."""

import threading

import pytest
from django.conf import settings
from django.db import connection

from shops.cache.reading.reader import Reader
from shops.cache.runtime import Runtime
from shops.cache.watching.triggers import TABLE
from shops.caches import shop_cache
from shops.models import Shop

PATIENCE_S = 30

_ENGINE = settings.DATABASES["default"]["ENGINE"]
sqlite_only = pytest.mark.skipif("sqlite" not in _ENGINE, reason="about SQLite")
postgresql_only = pytest.mark.skipif("postgresql" not in _ENGINE, reason="about PostgreSQL")


class Process:
    """A reader with memory, flights and timers of its own, which shares only the servers."""

    def __init__(self, cache=shop_cache):
        self.runtime = Runtime(cache.database)
        self.store, self.memory = self.runtime.store, self.runtime.memory
        self._cache, self._reader = cache, Reader(self.runtime, cache.payload)
        threading.Thread(target=self.runtime.keep_house, daemon=True).start()

    def get(self, pk):
        return self.get_many([pk])[0]

    def get_many(self, pks):
        names = [self._cache.ids.name(pk) for pk in pks]
        entries = self._reader.read(names)
        return [entries[name] for name in names]

    def remember(self, *pks):
        """Read these rows until they come from memory."""
        assert any(
            {entry.source for entry in self.get_many(pks)} == {"memory"} for _ in range(5)
        ), "They never came from memory."


class Gate:
    """Holds the first call that `when` accepts, after it has run or `before`, until opened."""

    def __init__(self, *, before=False, when=lambda *args: True):
        self._before, self._when = before, when
        self._first, self._reached = threading.Lock(), threading.Event()
        self._opened, self._error = threading.Event(), None

    def around(self, function):
        def gated(*args, **kwargs):
            held = self._when(*args) and self._first.acquire(blocking=False)
            if held and self._before:
                self._hold()
            result = function(*args, **kwargs)
            if held and not self._before:
                self._hold()
            return result

        return gated

    def reached(self):
        assert self._reached.wait(PATIENCE_S), "Nothing came to the gate."

    def open(self, error=None):
        """Let the call go on, or have it raise `error`."""
        self._error = self._error or error
        self._opened.set()

    def _hold(self):
        self._reached.set()
        self._opened.wait(PATIENCE_S)
        if self._error:
            raise self._error


def script(name):
    """For a Gate on Store.run."""
    return lambda called, *_: called == name


def rename(shop, name="new"):
    Shop.objects.filter(pk=shop.pk).update(name=name)


def name_of(entry):
    return entry.data and entry.data["name"]


def key(runtime, kind, pk):
    return f"{runtime.store.prefix}{kind}:{shop_cache.ids.name(pk)}"


def sql(statement, params=None):
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall() if cursor.description else None


def backlog():
    return sql(f"SELECT count(*) FROM {TABLE}")[0][0]
