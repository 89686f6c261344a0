"""Process memory, kept exact by polls and the lease.

Memory answers a read only after applying a poll that was sent less than one lease before the read
began. A writer waits out the leases that began before it invalidated. So a read that begins after
a write has returned has heard of that write, and no two clocks need agree.
"""

import threading
from collections.abc import Iterable
from concurrent.futures import Future
from math import inf
from time import sleep

from ..clock import monotonic
from ..conf import config
from ..errors import RedisDown
from ..redis.store import Store
from .entry import NOWHERE, Entry
from .shelf import Shelf

LEASE_S = 0.005


def outlast_lease(age_s: float) -> None:
    """After invalidating: wait out a lease of this age, so that every process must poll again."""
    if age_s < LEASE_S:
        sleep(LEASE_S - age_s)


class Memory:
    def __init__(self, store: Store) -> None:
        self.shelf = Shelf(config().memory_bytes)
        self._store = store
        self._mark = NOWHERE  # Every change up to here has been applied.
        self._applied_poll_sent = -inf
        self._leased_until = -inf
        self._newest_poll = -inf, Future[None]()
        self._lock = threading.Lock()

    def get(self, key: str, started: float) -> Entry | None:
        """The entry, if the lease covers a read that began at `started`. It does no I/O."""
        # The order matters: an entry looked up first may be one that the latest poll removed.
        if started >= self._leased_until:
            return None
        mark = self._mark
        if entry := self.shelf.entries.get(key):
            entry.was_read = True
            if entry.mark.position < mark.position and entry.mark.epoch == mark.epoch:
                entry.mark = mark
        return entry

    def get_many(self, keys: list[str], started: float) -> list[Entry]:
        """Renew the lease if that can help, and then `get` each. May raise RedisDown."""
        if started >= self._leased_until and not self.shelf.entries.keys().isdisjoint(keys):
            self._renew_lease(started)
        return [entry for key in keys if (entry := self.get(key, started))]

    def admit(self, entries: Iterable[Entry]) -> None:
        with self._lock:
            for entry in entries:
                # A poll that has gone past its mark may have announced a change to it.
                if entry.mark.epoch == self._mark.epoch and entry.mark >= self._mark:
                    self.shelf.add(entry.via("memory"))

    def poll(self) -> None:
        """Apply what has changed. Polls may overlap: each covers all since its own mark."""
        since, sent = self._mark, monotonic()
        mark, changed = self._store.poll(since)
        with self._lock:
            if sent < self._applied_poll_sent:
                return
            covers_all = mark.epoch == since.epoch == self._mark.epoch and since <= self._mark
            if not covers_all and mark != self._mark:
                self.shelf, self._mark = Shelf(config().memory_bytes), mark
            for tag, position in changed.items():
                self.shelf.drop(tag, position)
            self._mark, self._applied_poll_sent = max(mark, self._mark), sent
            self._leased_until = sent + LEASE_S

    def _renew_lease(self, started: float) -> None:
        # Joining only a poll that will do keeps a hit to one round trip on a slow link.
        with self._lock:
            sent, poll = self._newest_poll
            if leading := started >= sent + LEASE_S:
                _, poll = self._newest_poll = monotonic(), Future()
        if not leading:
            return poll.result()  # Redis's time-out bounds the wait.
        try:
            self.poll()
        except BaseException as error:
            poll.set_exception(RedisDown(f"Another thread's poll failed: {error}"))
            raise
        poll.set_result(None)
