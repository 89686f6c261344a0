"""The read path: memory, then Redis, then one load under the lock."""

from functools import partial
from time import time

from ..clock import monotonic
from ..errors import RedisDown
from .entry import Entry
from .flights import Flights
from .freshness import Freshness
from .memory import Memory
from .read import Load, Read
from .rebuild import Rebuilder


class Reader:
    """Reads for one database in one process."""

    def __init__(self, freshness: Freshness, memory: Memory, rebuilder: Rebuilder) -> None:
        self._freshness, self._memory, self._rebuilder = freshness, memory, rebuilder
        # Apart, so that a reader who may not trust Redis shares nothing that came from it.
        self._flights = {True: Flights(), False: Flights()}

    def remembered(self, key: str) -> Entry | None:
        """The entry, if memory can give it with no I/O and no wait."""
        now = monotonic()
        if self._freshness.may_answer(now, wait=False):
            entry = self._memory.get(key, now)
            if entry and entry.is_fresh(time()):
                return entry
        return None

    def read(
        self, group: str, keys: list[str], load: Load, *, warming: bool = False
    ) -> dict[str, Entry]:
        """An entry for each of these distinct keys."""
        started, rebuilder = monotonic(), self._rebuilder
        read = Read(group, load, started, self._freshness.may_answer(started), warming)
        if read.trusted and not warming:
            try:
                read.take(self._memory.get_many(keys, started), started)
            except RedisDown:
                read.trusted = False
        if cold := read.missing(keys):
            rebuilder.fetch(read, cold, "redis")
            if expired := [key for key in read.missing(cold) if key in read.expired]:
                rebuilder.reload(read, expired)
        if cold := [key for key in read.missing(cold) if not rebuilder.contention.is_alone(key)]:
            work = partial(rebuilder.rebuild, read)
            read.results |= self._flights[read.trusted].share(cold, work, started, read.deadline)
        if cold := read.missing(keys):
            rebuilder.load(read, cold)
        return {key: read.results[key][0] for key in keys}
