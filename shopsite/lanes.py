"""A pool of threads whose jobs wait in lanes, so that one kind of job cannot take every thread."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from queue import SimpleQueue
from time import monotonic, sleep

STALL_S = 3  # A job is refused if its lane stands still for this long,
MAX_WAIT_S = 10  # or if it has waited this long in a lane that moves,
MAX_WAITING = 2000  # or at once if this many wait before it.
SWEEP_S = 0.25
MAX_ASIDE = 64  # Each holds a thread. Past this, a job keeps its place while it waits.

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
    returning: deque[threading.Event] = field(default_factory=deque)  # Jobs that stepped aside.
    moved_at: float = -inf

    @property
    def is_ready(self) -> bool:
        return self.running < self.width and bool(self.returning or self.waiting)

    def take_overdue(self, now: float) -> list[Job]:
        patience_s = STALL_S if now > self.moved_at + STALL_S else MAX_WAIT_S
        overdue = []
        while self.waiting and now > self.waiting[0].arrived + patience_s:
            overdue.append(self.waiting.popleft())
        return overdue


class LanePool:
    """Gives each free place to the oldest job whose lane has room. Until then it has no thread."""

    def __init__(self, places: int, lanes: list[Lane]) -> None:
        self._free_places, self._lanes = places, lanes
        self._lock = threading.Lock()
        self._started = SimpleQueue[tuple[Lane, Job]]()
        self._idle_threads = 0
        self._room_aside = threading.Semaphore(MAX_ASIDE)
        self._wanted_threads = threading.Semaphore(0)
        _start_thread(self._add_threads)
        _start_thread(self._sweep)

    def submit(self, lane: Lane, job: Job) -> None:
        """Exactly one of the job's `run` and `refuse` will be called."""
        with self._lock:
            if len(lane.waiting) < MAX_WAITING:
                lane.waiting.append(job)
                return self._fill_places()
        job.refuse()

    @contextmanager
    def step_aside(self, lane: Lane) -> Iterator[None]:
        """For a running job that will only wait. It keeps its thread, and gives up its place.

        Afterwards it gets a place again before any job that has not started.
        """
        if not self._room_aside.acquire(blocking=False):
            yield
            return
        with self._lock:
            self._leave(lane)
        try:
            yield
        finally:
            with self._lock:
                lane.returning.append(has_place := threading.Event())
                self._fill_places()
            has_place.wait()
            self._room_aside.release()

    def _leave(self, lane: Lane) -> None:
        lane.running -= 1
        self._free_places += 1
        self._fill_places()

    def _fill_places(self) -> None:
        while self._free_places and (ready := [each for each in self._lanes if each.is_ready]):
            lane = min(ready, key=lambda each: -inf if each.returning else each.waiting[0].arrived)
            if lane.returning:
                lane.returning.popleft().set()
            else:
                if self._idle_threads:
                    self._idle_threads -= 1
                else:
                    self._wanted_threads.release()
                self._started.put((lane, lane.waiting.popleft()))
            self._free_places -= 1
            lane.running += 1
            lane.moved_at = monotonic()

    def _add_threads(self) -> None:
        """Starting one is slow in a busy process, and whoever submits a job has hits to serve."""
        while self._wanted_threads.acquire():
            _call(lambda: _start_thread(self._work))

    def _work(self) -> None:
        while True:
            lane, job = self._started.get()
            _call(job.run)
            with self._lock:
                self._idle_threads += 1
                self._leave(lane)

    def _sweep(self) -> None:
        while True:
            sleep(SWEEP_S)
            with self._lock:
                overdue = [job for lane in self._lanes for job in lane.take_overdue(monotonic())]
            for job in overdue:
                _call(job.refuse)


def _start_thread(target: Callable[[], None]) -> None:
    threading.Thread(target=target, name="lanes", daemon=True).start()


def _call(step: Callable[[], None]) -> None:
    try:
        step()
    except Exception:  # Whatever it is, the thread must outlive it.
        logger.exception("A request failed outside Django.")
