"""Keys for which waiting does not pay, so that each reader loads for itself for a while."""

from ..clock import monotonic

ALONE_S = 5
MAX_REFUSALS = 3  # In a row. A table this busy must not be slower than with no cache.
MAX_KEYS = 10_000


class Contention:
    def __init__(self) -> None:
        self._refusals: dict[str, tuple[int, float]] = {}  # How many, and when the last was.

    def is_alone(self, key: str) -> bool:
        times, at = self._refusals.get(key, (0, 0))
        return times >= MAX_REFUSALS and monotonic() < at + ALONE_S

    def note_stored(self, key: str) -> None:
        self._refusals.pop(key, None)

    def note_refused(self, key: str, times: int = 1) -> None:
        if len(self._refusals) >= MAX_KEYS:
            self._refusals.clear()
        self._refusals[key] = self._refusals.get(key, (0, 0))[0] + times, monotonic()
