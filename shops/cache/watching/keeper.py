"""When to drain, and whether the cache may answer.

It may answer only after a drain begun under 2 s ago and a poll sent after that drain. A drain
that the database fails or leaves hanging counts as done: old answers then beat none.
"""

import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from django.db import connections

from ..conf import config
from ..database.workers import Workers
from ..errors import Outage, RedisDown, Unavailable
from ..reading.memory import Memory
from ..storage.store import Store
from . import changes, triggers

DUE_S = 1  # From this age of the last drain, one runs in the background.
OVERDUE_S = 2  # From this age, readers wait for it.
HUNG_S = 1  # A drain that has run this long is taken to hang.
GLANCE_S = 0.1


@dataclass
class Round:
    """A drain and then a poll, on the readers' behalf."""

    begun: float = field(default_factory=monotonic)
    over: threading.Event = field(default_factory=threading.Event)
    hung: bool = False


class Keeper:
    def __init__(self, database: str, store: Store, memory: Memory) -> None:
        self.database_outage = Outage(
            "The database is down, so only cached rows are served", "The database is back."
        )
        self.trigger_outage = Outage(
            "The cache is bypassed, since it could miss writes",
            "The cache sees every write again.",
        )
        self.load_outage = Outage("Rows cannot be loaded", "Rows can be loaded again.")
        self.database_hangs = False  # Then a round is always under way, to see its return at once.
        self._database, self._store, self._memory = database, store, memory
        self._drainer = Workers(database, limit=1, patience_s=2 * HUNG_S)
        self._lock = threading.Lock()
        self._drained_at = float("-inf")
        self._stamp: object = None  # Of the triggers, at that drain.
        self._round: Round | None = None
        self._for_writers: Future[None] | None = None

    def may_answer(self, now: float) -> bool:
        if now >= self._drained_at + DUE_S or self.database_hangs:
            self._catch_up(now)
        return not (self._store.outage.active or self.trigger_outage.active)

    def dismiss(self) -> None:
        self._drainer.dismiss()

    def look(self) -> None:
        """Bring the outages up to date, by waiting for a round that a reader would not wait for."""
        self.may_answer(monotonic())
        if self._round:
            self._wait_for(self._round)

    def load_worked(self, begun: float) -> None:
        self.database_hangs = False
        self.load_outage.end(begun)

    def load_failed(self, error: Exception) -> None:
        """Log it, unless a round finds that the database is down and logs that."""
        if not (self.database_outage.active or self.load_outage.active):
            self._start_round(load_error=error)

    def settle(self, write_began: float | None = None) -> None:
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
            if redis_failed:  # Since the write began. A write pays for one time-out only.
                raise RedisDown("Redis timed out.")
            if monotonic() > arrived + config().deadline_s / 2:
                raise Unavailable("The change table was not drained in time.")
            redis_failed = self._store.outage.failed_at > (write_began or arrived)
        drain.result()
        # Even if another process drained our rows: it may have just done so.
        self._memory.outlast_leases()

    def _catch_up(self, now: float) -> None:
        with self._lock:
            if self._round is None or self._round.over.is_set():
                if now < self._drained_at + DUE_S and not self.database_hangs:
                    return
                self._round = self._start_round()
            current = self._round
        if now >= self._drained_at + OVERDUE_S and not self._store.outage.active:
            self._wait_for(current)
            if current.over.is_set():  # It may have begun too long before this read.
                self._catch_up(now)

    def _wait_for(self, current: Round) -> None:
        patience_s = max(GLANCE_S, current.begun + HUNG_S - monotonic())
        if not (current.hung or current.over.wait(patience_s)):
            current.hung = self.database_hangs = True
            self.database_outage.begin(f"No answer within {HUNG_S} s.")

    def _start_round(self, load_error: Exception | None = None) -> Round:
        def ended(job: Future[None]) -> None:
            error = job.exception()
            self.database_hangs = error is not None and monotonic() > started.begun + HUNG_S
            try:
                if error:
                    self._go_on_without_a_drain(error)
                elif load_error:
                    self.load_outage.begin(load_error)
            finally:
                started.over.set()

        started = Round()
        self._drainer.submit(self._drain_and_poll).add_done_callback(ended)
        return started

    def _drain(self) -> None:
        changes.drain(self._database, self._store)
        self._store.follow_sentinel()

    def _drain_and_poll(self) -> None:
        begun = monotonic()
        with suppress(RedisDown):  # The store has noted the outage, which lasts until `_poll`.
            self._drain_or_bypass()
            self._poll(begun)
            self.trigger_outage.end(begun)  # Unless this round has just renewed it.
        self.database_outage.end(monotonic())
        self._drained_at = begun

    def _drain_or_bypass(self) -> None:
        connection = connections[self._database]
        if unguarded := ", ".join(triggers.unguarded_tables(connection)):
            self.trigger_outage.begin(f"`manage.py migrate` must put triggers on {unguarded}.")
            return
        stamp = triggers.stamp(connection)
        try:
            self._drain()
        except RedisDown:
            raise
        except Exception as error:
            triggers.stamp(connection)  # Raises if the database is down, which alone excuses this.
            self.trigger_outage.begin(error)
            connection.close()  # It may lead to a primary that has been demoted.
            return
        if self.trigger_outage.active or self._stamp not in (None, stamp):
            self._store.new_epoch()  # Writes may have gone unrecorded meanwhile.
        self._stamp = stamp

    def _go_on_without_a_drain(self, error: BaseException) -> None:
        self.database_outage.begin(error)
        self._drained_at = monotonic()
        if self._store.outage.active:  # If Redis is back first, it is all that can answer.
            with suppress(RedisDown):
                self._poll(monotonic())

    def _poll(self, begun: float) -> None:
        self._memory.poll()
        self._store.outage.end(begun)
