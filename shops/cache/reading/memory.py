"""Process memory, kept exact by the feed and the lease.

Memory answers a read only after applying a poll of the feed that was sent less than one lease
before the read began. A writer waits one lease after it invalidates. So a read that begins after
a write has returned has heard of that write, and no two clocks need agree.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from time import monotonic, sleep, time

from ..conf import config
from ..entry import Entry
from ..storage.store import Store
from .flights import Flight

LEASE_S = 0.005
OVERHEAD_BYTES = 600  # Of the objects that hold one entry, beside its name and body.
MISSING_SHARE = 16  # Missing ids get this fraction of memory, so that a scan evicts nothing else.


class Shelf:
    """Entries by shape and name, within a number of bytes. The least recently read go first."""

    def __init__(self, limit_bytes: int) -> None:
        self.entries: OrderedDict[tuple[str, str], Entry] = OrderedDict()
        self.bytes = 0
        self._limit_bytes = limit_bytes

    def add(self, key: tuple[str, str], entry: Entry) -> None:
        if (size := _size(entry)) <= self._limit_bytes:
            self.entries[key] = entry
            self.bytes += size
        while self.bytes > self._limit_bytes:
            self.bytes -= _size(self.entries.popitem(last=False)[1])

    def remove(self, key: tuple[str, str]) -> None:
        if entry := self.entries.pop(key, None):
            self.bytes -= _size(entry)

    def clear(self) -> None:
        self.entries.clear()
        self.bytes = 0


def _size(entry: Entry) -> int:
    return OVERHEAD_BYTES + len(entry.name) + len(entry.body or b"")


class Memory:
    def __init__(self, store: Store) -> None:
        self.version = 0  # Goes up whenever a poll announces a change.
        self._store = store
        share = config().memory_bytes // MISSING_SHARE
        self._rows, self._missing = Shelf(config().memory_bytes - share), Shelf(share)
        self._shapes: set[str] = set()
        self._position = b"", b""  # In the feed: an epoch, and a count of its invalidations.
        self._leased_until = float("-inf")
        self._newest_poll = (float("-inf"), Flight())
        self._lock = threading.Lock()

    def get(self, shape: str, names: list[str], started: float) -> dict[str, Entry]:
        """What is remembered of these names, for a read that began at `started`."""
        rows, missing = self._rows.entries, self._missing.entries
        # The lease comes first: an entry looked up before it may be one that its poll removed.
        if started >= self._leased_until:
            for name in names:
                if (shape, name) in rows or (shape, name) in missing:
                    self._renew_lease(started)
                    break
            else:
                return {}
        found, now = {}, time()
        for name in names:
            key = shape, name
            entry = rows.get(key) or missing.get(key)
            if entry and now < entry.usable_until:
                found[name] = entry
                try:
                    (rows if entry.body else missing).move_to_end(key)
                except KeyError:  # Removed just now, for a change that this read began before.
                    continue
        return found

    def admit(self, shape: str, entries: Iterable[Entry], version: int) -> None:
        """Remember what Redis vouched for in a call that was sent at `version`."""
        with self._lock:
            if version != self.version:  # The change announced since may be to these.
                return
            self._shapes.add(shape)
            for entry in entries:
                key = shape, entry.name
                self._forget(key)
                (self._rows if entry.body else self._missing).add(key, entry.via("memory"))

    def poll(self) -> None:
        """Apply the feed. Polls may overlap: each covers all from the position it was sent with."""
        sent = monotonic()
        epoch, count, changed = self._store.poll(*self._position)
        with self._lock:
            if changed is None:
                self._rows.clear()
                self._missing.clear()
            for name in changed or ():
                for shape in self._shapes:
                    self._forget((shape, name))
            self.version += changed != []
            self._position = epoch, count
            self._leased_until = max(self._leased_until, sent + LEASE_S)

    def outlast_leases(self) -> None:
        """After invalidating: return once every process must poll before its memory answers."""
        with self._lock:  # Ours ends now, since waiting is not enough when a test stops the clock.
            self._leased_until, self._newest_poll = float("-inf"), (float("-inf"), Flight())
        sleep(LEASE_S)

    def _renew_lease(self, started: float) -> None:
        # Joining only a poll that will do keeps a hit to one round trip on a slow link.
        with self._lock:
            sent, flight = self._newest_poll
            if leading := started >= sent + LEASE_S:
                _, flight = self._newest_poll = monotonic(), Flight()
        if leading:
            with flight:
                self.poll()
        else:
            flight.wait(started + config().deadline_s)

    def _forget(self, key: tuple[str, str]) -> None:
        self._rows.remove(key)
        self._missing.remove(key)
