"""The read path: memory, then Redis, then one load under the lock."""

from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from time import time

from ..clock import monotonic
from ..conf import config
from ..errors import DatabaseFailed, Overdue, RedisDown
from .entry import Entry
from .flights import Flights
from .freshness import Freshness
from .memory import Memory
from .read import Load, Read
from .rebuild import Rebuilder

# The keys of each load that the running code is inside.
_enclosing: ContextVar[tuple[list[str], ...]] = ContextVar("enclosing", default=())


class Reader:
    """Reads for one database in one process."""

    def __init__(self, freshness: Freshness, memory: Memory, rebuilder: Rebuilder) -> None:
        self._freshness, self._memory, self._rebuilder = freshness, memory, rebuilder
        # Apart, so that a reader who may not trust Redis shares nothing that came from it.
        self._flights = {True: Flights(), False: Flights()}
        self._reloads = Flights()  # Nobody waits for these.

    def remembered(self, key: str, *, may_poll: bool) -> Entry | None:
        """The entry, if memory can give it. Without `may_poll`, that takes no I/O and no wait."""
        now = monotonic()
        if not self._freshness.may_answer(now, wait=False):
            return None
        entry = self._memory.get(key, now)
        if entry is None and may_poll:
            with suppress(RedisDown):  # The client has noted the outage, so `read` will bypass.
                entry = next(iter(self._memory.get_many([key], now)), None)
        return entry if entry and entry.is_fresh(time()) else None

    def read(
        self, group: str, keys: list[str], load: Load, *, warming: bool = False
    ) -> dict[str, Entry]:
        """An entry for each of these distinct keys."""
        started = monotonic()
        deadline, trusted = started + _patience_s(keys), self._freshness.may_answer(started)
        read = Read(group, load, started, deadline, trusted, warming)
        if trusted and not warming:
            try:
                read.take(self._memory.get_many(keys, started), started)
            except RedisDown:
                read.trusted = False
        if cold := read.missing(keys):
            self._rebuilder.fetch(read, cold, "redis")
        if cold := read.missing(cold):
            enclosing = _enclosing.get()
            token = _enclosing.set((*enclosing, cold))
            try:
                self._reload(read, [key for key in cold if key in read.expired])
                self._rebuild(read, read.missing(cold), nested=bool(enclosing))
            finally:
                _enclosing.reset(token)
        return {key: read.results[key][0] for key in keys}

    def _reload(self, read: Read, keys: list[str]) -> None:
        """Load these expired entries, unless someone else is at it or the database is down."""
        if keys and not self._freshness.database_is_down:
            with suppress(DatabaseFailed, Overdue):
                work = partial(self._rebuilder.load_if_free, read)
                self._reloads.share(keys, work, read.started, deadline=0)
        for key in read.missing(keys):
            read.results[key] = read.expired[key].via("stale"), read.started

    def _rebuild(self, read: Read, keys: list[str], *, nested: bool) -> None:
        work = partial(self._rebuilder.rebuild, read)
        shared = [key for key in keys if not self._rebuilder.contention.is_alone(key)]
        with suppress(Overdue) if nested else nullcontext():
            # A flight's leader may be waiting for the lock of the very load that we are inside.
            if nested and read.trusted:
                work(shared)
            else:
                flights = self._flights[read.trusted]
                read.results |= flights.share(shared, work, read.started, read.deadline)
        if cold := read.missing(keys):
            self._rebuilder.load(read, cold)


def _patience_s(keys: list[str]) -> float:
    """How long a read may wait for others. One inside a load then loads for itself.

    That load holds locks, so a wait could close a circle. A batch holds many unrelated ones, and
    never waits. Single loads form a circle only if a write reverses which of them calls which.
    """
    if not (enclosing := _enclosing.get()):
        return config().deadline_s
    if any(len(held) > 1 or held[0] in keys for held in enclosing):
        return 0
    return config().deadline_s / 2
