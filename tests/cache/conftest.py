import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest
from django.db import connection, connections

from shops.cache.engine import freshness, memory
from shops.cache.redis import locks
from shops.cache.sources import declaration
from shops.cache.sources.rows import model_cache
from shops.cache.sources.rows.query import Query
from shops.cache.sources.wiring import wiring_of
from tests.cache.support import Gate, Process
from tests.factories import ShopFactory
from tests.servers import ROOT


@pytest.fixture
def redis(redis_server):
    with redis_server.client() as client:
        yield client


@pytest.fixture
def live_cache(transactional_db, redis, settings, monkeypatch):
    """An empty cache over real commits, which takes no stall of a busy machine for a fault."""
    redis.flushall()
    monkeypatch.setattr(freshness, "PATIENCE_S", 30)
    monkeypatch.setattr(freshness, "ABANDON_S", 60)
    monkeypatch.setattr(locks, "LOCK_MS", 60_000)
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"REDIS_TIMEOUT_S": 30, "DEADLINE_S": 30}


@pytest.fixture(autouse=True)
def _forget_declarations():
    """What a test declares would otherwise show on the cache page in later tests."""
    functions, models = dict(declaration.declarations), model_cache.declared()
    yield
    declaration.declarations.clear()
    declaration.declarations.update(functions)
    model_cache._declared[:] = models


@pytest.fixture
def no_timer(live_cache, monkeypatch):
    """A process drains before its first read only, so no later drain hides a writer's fault."""
    monkeypatch.setattr(freshness, "DUE_S", 3600)
    monkeypatch.setattr(freshness, "OVERDUE_S", 3600)


@pytest.fixture
def idle(live_cache, monkeypatch):
    """Lets the time pass after which readers must wait for a drain, which is made short."""
    monkeypatch.setattr(freshness, "DUE_S", 0.1)
    monkeypatch.setattr(freshness, "OVERDUE_S", 0.2)
    return lambda: time.sleep(0.2)


@pytest.fixture
def long_lease(shop):
    """Longer than a write takes, so that only the writer's wait can outlast it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "LEASE_S", 0.4)
        yield


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves on the wall clock that entries are judged by."""

    def skip(seconds):
        for module in "engine.entry", "engine.read", "engine.reader", "sources.declaration":
            monkeypatch.setattr(f"shops.cache.{module}.time", lambda: time.time() + seconds)

    return skip


@pytest.fixture
def full_redis(redis):
    """Makes Redis refuse whatever needs more memory, until the test ends."""
    yield lambda: redis.config_set("maxmemory", 1)
    redis.config_set("maxmemory", 0)


@pytest.fixture
def shop(live_cache):
    return ShopFactory(name="old")


@pytest.fixture
def new_process(live_cache):
    """Makes a Process: another server, as far as the cache can tell."""
    made = []
    yield lambda *args: made.append(Process(*args)) or made[-1]
    for process in made:
        process.wiring.retired = True


@pytest.fixture
def other(new_process):
    return new_process()


@pytest.fixture
def wiring(live_cache):
    """This process's own, which its writes and `shop_cache` go through."""
    return wiring_of("default")


@pytest.fixture
def loads(monkeypatch):
    """The ids of each load from the database."""
    calls, rows = [], Query.rows

    def noted(self, pks, *args):
        calls.append(pks)
        return rows(self, pks, *args)

    monkeypatch.setattr(Query, "rows", noted)
    return calls


@pytest.fixture
def spawn(live_cache):
    """Runs a call on a thread of its own, and returns its Future."""
    threads = []

    def run(future, function, args):
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)
        finally:
            connections.close_all()

    def start(function, *args):
        future = Future()
        threads.append(threading.Thread(target=run, args=(future, function, args), daemon=True))
        threads[-1].start()
        return future

    yield start
    for thread in threads:
        thread.join(30)


@pytest.fixture
def pause(spawn, monkeypatch):
    """`pause(owner, "method")` makes a Gate on that method. All are opened when the test ends.

    `pause(Query, "rows")` holds a ModelCache's load once it has read the database.
    """
    gates = []

    def install(owner, name, **options):
        gates.append(Gate(**options))
        gated = gates[-1].around(getattr(owner, name))
        is_static = isinstance(vars(owner).get(name), staticmethod)
        monkeypatch.setattr(owner, name, staticmethod(gated) if is_static else gated)
        return gates[-1]

    yield install
    for gate in gates:
        gate.open()


@pytest.fixture
def outsider(live_cache):
    """Opens a connection in autocommit that Django knows nothing of, like another service's."""
    opened = []

    def connect(**overrides):
        if connection.vendor == "sqlite":
            name = connection.settings_dict["NAME"]
            opened.append(sqlite3.connect(name, isolation_level=None, check_same_thread=False))
        else:
            params = connection.get_connection_params() | overrides
            opened.append(psycopg.connect(**params, autocommit=True))
        return opened[-1]

    yield connect
    for each in opened:
        with suppress(psycopg.Error), closing(each):
            each.rollback()


@pytest.fixture
def crowd(live_cache):
    """Starts real processes of readers. See crowd.py."""
    with ExitStack() as stack:

        def start(pk, threads):
            command = [sys.executable, "-m", "tests.cache.crowd", str(pk), str(threads)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
            process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, text=True, **pipes))
            stack.callback(process.kill)
            return process

        yield start
