"""Threads that want the same key share one piece of work. No I/O here."""

from collections.abc import Callable
from concurrent.futures import Future

from ..clock import monotonic
from ..errors import Overdue, Unavailable
from .entry import Entry

# Each entry with its "as of": a monotonic time at which it was known to be current.
Results = dict[str, tuple[Entry, float]]


class Flights:
    """One flight for each key at a time."""

    def __init__(self) -> None:
        self._under_way: dict[str, Future[Results]] = {}

    def share(
        self, keys: list[str], work: Callable[[list[str]], Results], started: float, deadline: float
    ) -> Results:
        """Do the work or wait for it. A key whose result was another caller's own is left out."""
        shared: Results = {}
        while keys:
            mine = Future[Results]()
            flights = {key: self._under_way.setdefault(key, mine) for key in keys}  # Atomic.
            # Lead before following, so that overlapping batches never wait in a circle.
            if led := [key for key in keys if flights[key] is mine]:
                done = self._lead(mine, led, work)
                shared |= {key: done[key] for key in led if key in done}
            followed, keys = [key for key in keys if flights[key] is not mine], []
            for key in followed:
                if (results := self._follow(flights[key], deadline)) is None:
                    keys.append(key)
                elif key in results and not results[key][0].cause:
                    entry, as_of = results[key]
                    entry = entry.via("waited") if entry.source == "rebuilt" else entry
                    if as_of <= started:  # A write may have returned between that and my start.
                        keys.append(key)
                    else:
                        shared[key] = entry, as_of
        return shared

    @staticmethod
    def _follow(flight: Future[Results], deadline: float) -> Results | None:
        """None if its leader was cancelled, so that another must lead."""
        try:
            error = flight.exception(deadline - monotonic())
        except TimeoutError:
            raise Overdue("Another thread's load did not finish by the deadline.") from None
        if isinstance(error, Unavailable):
            raise type(error)(f"Another thread's load failed: {error}") from error
        if error is None:
            return flight.result()
        return {} if isinstance(error, Exception) else None  # It may be that caller's error alone.

    def _lead(
        self, flight: Future[Results], keys: list[str], work: Callable[[list[str]], Results]
    ) -> Results:
        try:
            try:
                results = work(keys)
            finally:
                for key in keys:
                    del self._under_way[key]
        except BaseException as error:
            flight.set_exception(error)
            raise
        flight.set_result(results)
        return results
