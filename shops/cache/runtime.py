"""All that one process keeps for one database."""

import os
import threading
from contextlib import suppress
from multiprocessing.util import Finalize
from time import monotonic, sleep
from typing import Any
from weakref import WeakValueDictionary

from django.db import connections

from .conf import config
from .counting.counters import Counters
from .counting.reports import Reporter
from .database.workers import Workers
from .errors import RedisDown
from .reading.memory import Memory
from .storage.locks import RENEW_S, Locks
from .storage.store import Store
from .watching.keeper import Keeper

REPORT_S = 1


class Runtime:
    def __init__(self, database: str) -> None:
        self.database = database
        self.store = Store(database)
        self.memory = Memory(self.store)
        self.locks = Locks(self.store)
        self.keeper = Keeper(database, self.store, self.memory)
        self.loaders = Workers(database, config().load_threads)
        self.counters = Counters()
        self.reporter = Reporter(self.store, self.counters)
        self.readers: dict[object, Any] = {}  # By declaration.
        self.local_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self.local_locks_guard = threading.Lock()
        self.retired = False

    def invalidate(self, names: list[str] | None) -> None:
        """Drop these entries, or all, in every process."""
        if names is None:
            self.store.new_epoch()
        else:
            self.store.invalidate(names)
        self.memory.outlast_leases()

    def keep_house(self) -> None:
        reported = monotonic()
        while not self.retired:
            sleep(RENEW_S)
            with suppress(RedisDown):  # The store has logged it.
                self.locks.renew()
            if monotonic() >= reported + REPORT_S and not self.retired:
                reported = monotonic()
                self.reporter.report()
            else:
                self.reporter.collect()
        # Each TransactionTestCase retires a runtime, and a quick suite would fill the database.
        self.loaders.dismiss()
        self.keeper.dismiss()


class Runtimes(dict[str, Runtime]):
    """Made on first use: the test runner renames databases after start-up."""

    def __missing__(self, database: str) -> Runtime:
        made = Runtime(database)
        if self.setdefault(database, made) is made:
            threading.Thread(target=made.keep_house, name="shopcache", daemon=True).start()
            # Unlike atexit, this also runs in a worker that multiprocessing started.
            Finalize(None, self._report, exitpriority=0)
        return self[database]

    def _report(self) -> None:
        for runtime in list(self.values()):
            runtime.reporter.report()

    def reset(self) -> None:
        config.cache_clear()
        while self:
            self.popitem()[1].retired = True


class _ByAlias(dict[str, Any]):
    def __missing__(self, database: str) -> Any:
        return self.setdefault(database, connections[database])


class ThreadConnections(threading.local):
    """django.db.connections, remembered: looking there costs as much as all the rest of a hit."""

    def __init__(self) -> None:
        self.by_alias = _ByAlias()


runtimes = Runtimes()
thread_connections = ThreadConnections()
# A child has its parent's memory and locks, but not the threads that keep them true.
os.register_at_fork(after_in_child=runtimes.reset)
