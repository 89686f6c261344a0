"""What the cache's tests use to put the steps of a race in order."""

import threading
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from inspect import iscoroutinefunction

import pytest
from django.conf import settings
from django.db import connection

from shops.cache import cached
from shops.cache.changes.catalog import CHANGE_TABLE
from shops.cache.sources import wiring
from shops.caches import shop_cache
from shops.models import Shop

PATIENCE_S = 30

_ENGINE = settings.DATABASES["default"]["ENGINE"]
sqlite_only = pytest.mark.skipif("sqlite" not in _ENGINE, reason="about SQLite")
postgresql_only = pytest.mark.skipif("postgresql" not in _ENGINE, reason="about PostgreSQL")


_acting = ContextVar("acting", default=None)


class _Wirings(dict):
    """Gives the code that a Process runs that Process's wiring."""

    def get(self, database, default=None):
        process = _acting.get()
        if process and process.database == database:
            return process.wiring
        return super().get(database, default)


wiring._wirings = _Wirings(wiring._wirings)


class Process:
    """Another server: it has memory, flights and timers of its own, and shares only the servers.

    It reads `cache` with `get`, and runs anything else, such as a @cached function, with `call`.
    """

    def __init__(self, cache=shop_cache):
        self._cache, self.database = cache, cache.database
        self.wiring = wiring.Wiring(self.database)
        self.store, self.memory = self.wiring.store, self.wiring.memory
        threading.Thread(target=self.wiring.keep_house, daemon=True).start()

    @contextmanager
    def acting(self):
        """The block's reads and writes are this process's."""
        token = _acting.set(self)
        try:
            yield
        finally:
            _acting.reset(token)

    def call(self, function, *args, **kwargs):
        with self.acting():
            return function(*args, **kwargs)

    def get(self, pk):
        return self.call(self._cache.get, pk)

    def get_many(self, pks):
        return self.call(self._cache.get_many, pks)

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
    """For a Gate on a Wiring's `client.run`: it accepts this step of cache.lua."""
    return lambda called, *_: called == name


def rename(shop, name="new"):
    Shop.objects.filter(pk=shop.pk).update(name=name)


def name_in_database(pk):
    return Shop.objects.get(pk=pk).name


def counted(function, **options):
    """@cached, with the arguments of each real run in its `runs`."""
    runs = []

    def run(*args, **kwargs):
        runs.append(args)
        return function(*args, **kwargs)

    async def run_async(*args, **kwargs):
        return await run(*args, **kwargs)

    wrapper = cached(**options)(
        wraps(function)(run_async if iscoroutinefunction(function) else run)
    )
    wrapper.runs = runs
    return wrapper


def name_of(entry):
    return entry.data and entry.data["name"]


def key(wiring, kind, pk):
    """The Redis key of a shop's "value", "lock" or "waiters"."""
    return f"{wiring.client.prefix}{kind}:{shop_cache.key(shop_cache.ids.name(pk))}"


def sql(statement, params=None):
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall() if cursor.description else None


def backlog():
    return sql(f"SELECT count(*) FROM {CHANGE_TABLE}")[0][0]
