"""Builds the parts that one process needs for one database, and hands each what it uses."""

import os
import threading
from hashlib import blake2b
from multiprocessing.util import Finalize
from time import sleep
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import connections
from django.utils.encoding import force_bytes

from ..changes.session import answered_at, is_in_memory
from ..changes.timer import Timer
from ..changes.writer import Writer
from ..clock import monotonic
from ..counting.counters import Counters
from ..counting.reports import Reporter
from ..digest import digest
from ..engine.freshness import Freshness
from ..engine.memory import Memory
from ..engine.reader import Reader
from ..engine.rebuild import Rebuilder
from ..redis.client import Client
from ..redis.locks import RENEW_S, Locks
from ..redis.store import Store

REPORT_S = 1


class Wiring:
    def __init__(self, database: str) -> None:
        self.pid, self.retired = os.getpid(), False
        self.secret = blake2b(force_bytes(settings.SECRET_KEY), person=b"shopcache").digest()
        self.client = Client(_namespace(database))
        self.store, self.locks = Store(self.client), Locks(self.client)
        self.counters = Counters()
        self.reporter = Reporter(self.client, self.counters)
        self.memory = Memory(self.store)
        self.timer = Timer(database, self.client, self.store)
        self.writer = Writer(self.client, self.store)
        self.freshness = Freshness(
            self.timer.catch_up,
            lambda: answered_at[database],
            self.memory,
            self.client.outage,
            inline=is_in_memory(connections[database]),
        )
        self.rebuilder = Rebuilder(
            self.store, self.locks, self.memory, self.freshness, self.secret, self.counters.count
        )
        self.reader = Reader(self.freshness, self.memory, self.rebuilder)
        self.mutexes: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self.mutexes_guard = threading.Lock()

    def why_bypassed(self) -> str:
        freshness = self.freshness
        outages = self.client.outage, freshness.database_outage, freshness.drain_outage
        return next((outage.cause for outage in outages if outage.active), "")

    def keep_house(self) -> None:
        reported = monotonic()
        while not self.retired:
            self.locks.renew()
            self.timer.close_if_idle()
            if monotonic() >= reported + REPORT_S:
                reported = monotonic()
                self.reporter.report()
            else:
                self.reporter.collect()
            sleep(RENEW_S)
        self.timer.close_if_idle(0)


_wirings: dict[str, Wiring] = {}
_inherited: list[object] = []  # Kept, or collecting them would close the parent's connections.


def wiring_of(database: str) -> Wiring:
    """Made on first use, since the test runner renames databases after start-up."""
    wiring = _wirings.get(database)
    # A forked child has its parent's memory, but not the threads that keep it true. Some
    # servers fork without telling Python, so this asks rather than waits to be told.
    if wiring and wiring.pid == os.getpid():
        return wiring
    if wiring and _wirings.get(database) is wiring:
        _inherited.append(_wirings.pop(database, None))
    made = Wiring(database)
    if _wirings.setdefault(database, made) is made:
        threading.Thread(target=made.keep_house, name="shopcache", daemon=True).start()
        # Unlike atexit, this also runs in a worker that multiprocessing started.
        Finalize(None, _report, exitpriority=0)
    return _wirings.get(database, made)


def _report() -> None:
    for wiring in list(_wirings.values()):
        if wiring.pid == os.getpid():
            wiring.reporter.report()


def reset() -> None:
    while _wirings:
        _wirings.popitem()[1].retired = True


def _namespace(database: str) -> str:
    """Names the database, but not its host, which is in each entry's key instead.

    Processes that reach one database by two addresses then share invalidations, and two databases
    with one name share no data.
    """
    connection = connections[database]
    name = str(connection.settings_dict["NAME"])
    if is_in_memory(connection):
        name += str(os.getpid())
    elif connection.vendor == "sqlite":
        name = os.path.realpath(name)
    return digest(connection.vendor, name, size=6)
