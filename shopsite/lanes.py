"""A pool of threads whose jobs wait in lanes, so that one kind of job cannot take every thread."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from time import monotonic, sleep

STALL_S = 3  # A job is refused if its lane stands still for this long,
MAX_WAIT_S = 10  # or if it has waited this long in a lane that moves,
MAX_WAITING = 2000  # or at once if this many wait before it.
SWEEP_S = 0.25

logger = logging.getLogger(__name__)


@dataclass
class Job:
    run: Callable[[], None]
    refuse: Callable[[], None]
    arrived: float = field(default_factory=monotonic)


@dataclass
class Lane:
    """A queue, of whose jobs at most `width` run at once."""

    width: int
    running: int = 0
    waiting: deque[Job] = field(default_factory=deque)
    moved_at: float = -inf

    def take_overdue(self, now: float) -> list[Job]:
        patience_s = STALL_S if now > self.moved_at + STALL_S else MAX_WAIT_S
        overdue = []
        while self.waiting and now > self.waiting[0].arrived + patience_s:
            overdue.append(self.waiting.popleft())
        return overdue


class LanePool:
    """Runs the oldest job whose lane has room. A job that waits holds no thread."""

    def __init__(self, threads: int, lanes: list[Lane]) -> None:
        self._lanes = lanes
        self._changed = threading.Condition()
        self._unstarted_threads, self._idle_threads = threads, 0
        threading.Thread(target=self._sweep, name="lanes", daemon=True).start()

    def submit(self, lane: Lane, job: Job) -> None:
        """Exactly one of the job's `run` and `refuse` will be called."""
        with self._changed:
            if len(lane.waiting) < MAX_WAITING:
                lane.waiting.append(job)
                if self._idle_threads:
                    self._idle_threads -= 1
                    self._changed.notify()
                elif self._unstarted_threads:
                    self._unstarted_threads -= 1
                    threading.Thread(target=self._work, name="lanes", daemon=True).start()
                return
        job.refuse()

    def _work(self) -> None:
        while True:
            lane, job = self._next()
            _call(job.run)
            with self._changed:
                lane.running -= 1

    def _next(self) -> tuple[Lane, Job]:
        with self._changed:
            while not (ready := [e for e in self._lanes if e.waiting and e.running < e.width]):
                self._idle_threads += 1
                self._changed.wait()
            lane = min(ready, key=lambda each: each.waiting[0].arrived)
            lane.running += 1
            lane.moved_at = monotonic()
            return lane, lane.waiting.popleft()

    def _sweep(self) -> None:
        while True:
            sleep(SWEEP_S)
            with self._changed:
                overdue = [job for lane in self._lanes for job in lane.take_overdue(monotonic())]
            for job in overdue:
                _call(job.refuse)


def _call(step: Callable[[], None]) -> None:
    try:
        step()
    except Exception:  # Whatever it is, the thread must outlive it.
        logger.exception("A request failed outside Django.")
