"""When to drain, and whether the cache may answer.

It may answer only after a drain begun under 2 s ago and a poll sent after that drain. A drain
that the database fails or leaves hanging counts as done: old answers then beat none.
"""

import threading
from concurrent.futures import Future, wait
from time import monotonic, sleep

from django.db import ProgrammingError, connections

from . import changes, triggers
from .conf import config
from .errors import Outage, RedisDown, Unavailable
from .memory import LEASE_S, Memory
from .store import Store
from .workers import Workers

DUE_S = 1  # From this age of the last drain, one runs in the background.
OVERDUE_S = 2  # From this age, readers wait for it.
HUNG_S = 1  # A drain that has run this long is taken to hang.
GLANCE_S = 0.1


class Keeper:
    def __init__(self, database: str, store: Store, memory: Memory) -> None:
        self.database_outage = Outage(
            "The database is down, so only cached rows are served", "The database is back."
        )
        self.trigger_outage = Outage(
            "The cache is bypassed, since it could miss writes",
            "The cache's triggers are whole again.",
        )
        self._database, self._store, self._memory = database, store, memory
        self._drainer = Workers(database, limit=1, patience_s=2 * HUNG_S)
        self._lock = threading.RLock()
        self._drained_at = float("-inf")
        self._stamp: object = None  # Of the triggers, at that drain.
        self._round: tuple[Future[None], float] | None = None  # For readers, with its start.
        self._for_writers: Future[None] | None = None
        self._hung: Future[None] | None = None

    def may_answer(self, now: float) -> bool:
        if now >= self._drained_at + DUE_S:
            self._catch_up(now)
        return not (self._store.outage.active or self.trigger_outage.active)

    def dismiss(self) -> None:
        self._drainer.dismiss()

    def look(self) -> None:
        """Bring the outages up to date, by waiting for a round that a reader would not wait for."""
        self.may_answer(monotonic())
        if self._round:
            running, begun = self._round
            if wait([running], max(0, begun + HUNG_S - monotonic())).done:
                if error := running.exception():  # Waiters wake before callbacks run.
                    self.database_outage.begin(error)
            else:
                self.database_outage.begin(f"No answer within {HUNG_S} s.")

    def settle(self) -> None:
        """Return when no read that begins from now on can miss what was committed until now.

        Raises RedisDown, or whatever kept the drain from the database.
        """
        arrived = monotonic()
        with self._lock:
            # Writers share a drain that has not begun. One that has may have missed their rows.
            drain = self._for_writers
            if drain is None or drain.running() or drain.done():
                drain = self._for_writers = self._drainer.submit(self._drain)
        redis_failed = False
        while not wait([drain], GLANCE_S / 2).done:
            if redis_failed:  # In a drain ahead of ours. A write pays for one time-out only.
                raise RedisDown("Redis timed out.")
            if monotonic() > arrived + config().deadline_s / 2:
                raise Unavailable("The change table was not drained in time.")
            redis_failed = self._store.outage.failed_at > arrived
        drain.result()
        sleep(LEASE_S)  # Even if another process drained our rows: it may have just done so.

    def _catch_up(self, now: float) -> None:
        with self._lock:
            if self._round is None or self._round[0].done():
                if now < self._drained_at + DUE_S:
                    return
                self._round = self._drainer.submit(self._drain_and_poll), now
                self._round[0].add_done_callback(self._ended)
            running, begun = self._round
        if now < self._drained_at + OVERDUE_S or self._store.outage.active or running is self._hung:
            return
        if not wait([running], max(GLANCE_S, begun + HUNG_S - now)).done:
            self._hung = running
            self.database_outage.begin(f"No answer within {HUNG_S} s.")
            return
        self._ended(running)  # Waiters wake before callbacks run.
        if now >= self._drained_at + OVERDUE_S:  # That drain began too long before this read.
            self._catch_up(now)

    def _drain(self) -> None:
        changes.drain(self._database, self._store)
        self._store.follow_sentinel()

    def _drain_and_poll(self) -> None:
        begun, connection = monotonic(), connections[self._database]
        try:
            if unguarded := ", ".join(triggers.unguarded_tables(connection)):
                self.trigger_outage.begin(f"`manage.py migrate` must put triggers on {unguarded}.")
            else:
                stamp = triggers.stamp(connection)
                self._drain()
                if self.trigger_outage.active or self._stamp not in (None, stamp):
                    self._store.new_epoch()  # Writes may have gone unrecorded meanwhile.
                self._stamp = stamp
            self._memory.poll()
        except ProgrammingError as error:  # The database is up, and denies us the change table.
            self.trigger_outage.begin(error)
        except RedisDown:
            pass  # The store has noted the outage, which lasts until a round succeeds.
        else:
            self._store.outage.end(begun)
            self.trigger_outage.end(begun)
        self.database_outage.end(monotonic())
        self._drained_at = begun

    def _ended(self, drain: Future[None]) -> None:
        if error := drain.exception():
            self.database_outage.begin(error)
            self._drained_at = monotonic()
