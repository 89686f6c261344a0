"""What this process has done since it last reported."""

from collections import Counter, defaultdict

from ..engine.entry import Entry


class Counters:
    def __init__(self) -> None:
        # Appending needs no lock, and the adding up is left to `take`, off the hit path.
        self.reads: list[Entry] = []
        self._events: list[tuple[str, str]] = []

    def count(self, label: str, event: str, times: int) -> None:
        self._events += [(label, event)] * times

    def take(self) -> tuple[dict[tuple[str, str], int], dict[str, int]]:
        """Counts by label and event (a read's event is its source), and reads by row."""
        reads, events = self.reads[:], self._events[:]
        del self.reads[: len(reads)], self._events[: len(events)]
        # Adding to a Counter one item at a time costs twice as much.
        by_event, by_row = defaultdict(int, Counter(events)), defaultdict[str, int](int)
        for entry, times in Counter(reads).items():
            by_event[entry.key.partition(":")[0], entry.source] += times
            if not entry.rationed:
                by_row[entry.key.rpartition(":")[0]] += times
        return by_event, by_row
