"""Threads that want the same thing share one piece of work. No I/O here."""

import threading
from collections.abc import Callable
from time import monotonic

from ..entry import Entry
from ..errors import Unavailable

# Each entry with its "as of": a monotonic time at which it was known to be current.
Results = dict[str, tuple[Entry, float]]


class Flight:
    """Work under way in the thread that holds it as a context manager."""

    __slots__ = ("_latch", "error", "results")

    def __init__(self) -> None:
        self.results: Results = {}
        self.error: BaseException | None = None
        self._latch = threading.Lock()  # A tenth of the cost of an Event.
        self._latch.acquire()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.error = error
        self._latch.release()

    def wait(self, deadline: float) -> None:
        if not self._latch.acquire(timeout=max(0, deadline - monotonic())):
            raise Unavailable("Another thread's read did not finish by the deadline.")
        self._latch.release()
        if self.error:
            raise Unavailable(f"Another thread's read failed: {self.error}") from self.error


class Flights:
    """One flight per name at a time."""

    def __init__(self) -> None:
        self._under_way: dict[str, Flight] = {}

    def share(
        self, names: list[str], work: Callable[[list[str], float], Results], deadline: float
    ) -> dict[str, Entry]:
        started = monotonic()
        entries = {}
        while names:
            mine, led, joined = Flight(), [], []
            for name in names:
                flight = self._under_way.setdefault(name, mine)  # Atomic.
                if flight is mine:
                    led.append(name)
                else:
                    joined.append((name, flight))
            # Lead before following, so that overlapping batches never wait in a circle.
            if led:
                with mine:
                    try:
                        mine.results = work(led, deadline)
                    finally:
                        for name in led:
                            del self._under_way[name]
                for name in led:
                    entries[name] = mine.results[name][0]
            names = []
            for name, flight in joined:
                flight.wait(deadline)
                entry, as_of = flight.results[name]
                if as_of <= started:  # A write may have returned between that and my start.
                    names.append(name)
                else:
                    entries[name] = entry.via("waited") if entry.source == "rebuilt" else entry
        return entries
