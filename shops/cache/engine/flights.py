"""Threads that want the same key share one piece of work. No I/O here."""

from collections.abc import Callable
from concurrent.futures import Future

from ..clock import monotonic
from ..errors import Unavailable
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
                results = self._lead(mine, led, work)
                for key in led:
                    shared[key] = results[key]
                    del flights[key]
            keys = []
            for key, flight in flights.items():
                entry, as_of = self._follow(flight, deadline).get(key, (None, 0))
                if entry is None or entry.cause:
                    continue
                if as_of <= started:  # A write may have returned between that and my start.
                    keys.append(key)
                else:
                    shared[key] = entry.via("waited") if entry.source == "rebuilt" else entry, as_of
        return shared

    @staticmethod
    def _follow(flight: Future[Results], deadline: float) -> Results:
        try:
            error = flight.exception(deadline - monotonic())
        except TimeoutError:
            raise Unavailable("Another thread's load did not finish by the deadline.") from None
        if isinstance(error, Unavailable):
            raise type(error)(f"Another thread's load failed: {error}") from error
        return {} if error else flight.result()  # Any other error may be that caller's alone.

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
