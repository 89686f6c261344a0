"""Whether the cache may answer.

It may only after a round that began under 2 s ago. A round drains the recorded changes and then
polls. There is one exception: while the database answers nobody, old answers beat none.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf

from ..clock import monotonic
from ..errors import Outage, RedisDown
from .memory import Memory

DUE_S = 1  # From this age of the last round, another runs in the background.
OVERDUE_S = 2  # From this age, readers wait for it.
PATIENCE_S = 2  # How long they wait for one round.
SILENT_S = 1.5  # If nobody has then had an answer for this long, the database hangs.
GLANCE_S = 0.1  # They look up from waiting this often.
ABANDON_S = 5  # A round this old is left to itself, since only its connection may be dead.


class NoAnswer(Exception):
    """A round could not reach the database at all."""


class Backlog(Exception):
    """A round made progress, but more changes wait than one can drain."""


@dataclass
class Round:
    begun: float
    waiting_since: float  # Earlier than `begun` if the round before it hung.
    over: threading.Event = field(default_factory=threading.Event)


class Freshness:
    def __init__(
        self,
        catch_up: Callable[[], bytes],
        last_answer: Callable[[], float],
        memory: Memory,
        redis_outage: Outage,
        *,
        inline: bool = False,
    ) -> None:
        """`catch_up` drains, and returns the epoch in which it checked the database's stamp.

        `last_answer` says when the database last answered any thread of this process.
        """
        self.epoch = b""
        self.database_outage = Outage(
            "The database is down, so only cached entries are served", "The database is back."
        )
        self.drain_outage = Outage(
            "The cache is bypassed, since it could miss writes", "The cache sees every write again."
        )
        self._catch_up, self._last_answer, self._memory = catch_up, last_answer, memory
        self._redis_outage, self._inline = redis_outage, inline
        self._settled_at = -inf
        self._unreachable_at = inf  # When the last round ended, if it got no answer.
        self._round = Round(-inf, -inf)
        self._round.over.set()
        self._lock = threading.Lock()

    def may_answer(self, now: float, *, wait: bool = True) -> bool:
        """Starts a round if one is due. Without `wait`, it is False where it would have waited."""
        while now >= self._settled_at + DUE_S:
            if self._inline and not wait:
                return False
            current = self._ensure_round(now - DUE_S)
            if now < self._settled_at + OVERDUE_S or self._redis_outage.active:
                break
            is_young = now < current.waiting_since + PATIENCE_S
            if not wait or (is_young and self.drain_outage.active):
                return False
            if not self._outwait(current):
                return self.database_is_down
        if self._redis_outage.active:
            return False
        if self.database_outage.active:
            return self.database_is_down
        return not self.drain_outage.active

    def refresh(self, max_age_s: float = 0) -> None:
        """Wait for a round that is no older, unless the database keeps us waiting."""
        since = monotonic() - max_age_s
        while self._outwait(current := self._ensure_round(since)) and current.begun < since:
            pass

    @property
    def database_is_down(self) -> bool:
        return self.database_outage.active and self._last_answer() < self.database_outage.failed_at

    @property
    def database_hangs(self) -> bool:
        current = self._round
        is_late = monotonic() >= current.waiting_since + PATIENCE_S and not current.over.is_set()
        return is_late and self.database_is_down

    def _outwait(self, current: Round) -> bool:
        """Whether the round ended in time. If not, it begins the outage that explains why.

        The clock also runs while this process is stopped or starved, and cannot hear an answer.
        So silence is counted in glances, and a verdict of "down" that is not renewed lapses.
        """
        silent_s = 0.0
        while not current.over.is_set():
            now, answered_at = monotonic(), self._last_answer()
            if now >= current.waiting_since + PATIENCE_S:
                if now <= answered_at + SILENT_S:
                    self.drain_outage.begin(f"A drain has taken over {PATIENCE_S} s.")
                    return False
                was_just_down = now < self.database_outage.failed_at + OVERDUE_S
                if silent_s >= SILENT_S or (was_just_down and self.database_is_down):
                    self.database_outage.begin(f"No answer within {PATIENCE_S} s.")
                    return False
            current.over.wait(GLANCE_S)
            silent_s = silent_s + GLANCE_S if self._last_answer() == answered_at else 0
        return True

    def _ensure_round(self, unless_since: float) -> Round:
        """The round under way, or one that began late enough, or else a new one."""
        with self._lock:
            last, now = self._round, monotonic()
            if last.begun > (unless_since if last.over.is_set() else now - ABANDON_S):
                return last
            timed_out = last.begun + SILENT_S < self._unreachable_at < now
            hung = self.database_hangs or (timed_out and now < self._unreachable_at + OVERDUE_S)
            new = self._round = Round(now, last.waiting_since if hung else now)
        if self._inline:
            self._run(new)
        else:
            threading.Thread(target=self._run, args=[new], name="shopcache", daemon=True).start()
        return new

    def _run(self, current: Round) -> None:
        settled_at, unreachable_at, more = current.begun, inf, False
        try:
            with suppress(RedisDown):  # The client has noted the outage, which lasts until a poll.
                self.epoch = self._catch_up()
                self._poll(current.begun)
                self.drain_outage.end(current.begun)
        except Exception as error:
            more = isinstance(error, Backlog)
            if isinstance(error, NoAnswer):
                settled_at = unreachable_at = monotonic()
            # Answers to others between two failed rounds show that only we cannot get through.
            if isinstance(error, NoAnswer) and self._last_answer() < self._unreachable_at:
                self.database_outage.begin(error)
                with suppress(RedisDown):  # If Redis is back first, it is all that can answer.
                    self._poll(monotonic())
            else:
                self.drain_outage.begin(error)
                self.database_outage.end(monotonic())
        else:
            self.database_outage.end(monotonic())
        finally:
            if current is self._round:
                self._settled_at, self._unreachable_at = settled_at, unreachable_at
            current.over.set()
        if more and not self._inline:
            self._ensure_round(monotonic())

    def _poll(self, begun: float) -> None:
        self._memory.poll()
        self._redis_outage.end(begun)
