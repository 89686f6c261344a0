"""The counts that all processes have reported. The page and /metrics both read them here."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from ..counting.reports import MINUTES_KEPT, TOTALS, current_minute, minute_key, most_read_key
from ..engine.entry import Source
from ..sources.rows.model_cache import ModelCache
from ..sources.wiring import wiring_of

SOURCES: dict[Source, str] = {
    "memory": "Hit in memory",
    "redis": "Hit in Redis",
    "stale": "Hit while refreshing",
    "waited": "Waited",
    "rebuilt": "Rebuilt",
    "bypass": "Bypassed",
}
HITS = ("memory", "redis", "stale")
_CANDIDATES = 500  # From each hour at least, so that a name's two scores are both seen.

Counts = defaultdict[str, Counter[str]]  # By label, then event. A read's event is its source.


@dataclass(frozen=True)
class Traffic:
    """Counts by event, for some declarations over some time."""

    events: Counter[str]

    @classmethod
    def sum(cls, parts: Iterable[Counter[str] | None]) -> Self:
        return cls(sum(filter(None, parts), Counter()))

    @property
    def reads(self) -> int:
        return sum(self.events[source] for source in SOURCES)

    @property
    def hit_rate(self) -> str:
        return self._share(sum(self.events[source] for source in HITS))

    @property
    def causes(self) -> list[str]:
        """Why answers were not stored, the commonest first."""
        return self._noted("cause ")

    @property
    def routine_causes(self) -> list[str]:
        """Those that are no fault, such as an answer of 400, if they kept every answer out."""
        is_cached = any(self.events[event] for event in (*HITS, "stored"))
        return [] if is_cached else self._noted("routine ")

    @property
    def tiers(self) -> list[tuple[str, str, int, str]]:
        return [
            (source, name, self.events[source], self._share(self.events[source]))
            for source, name in SOURCES.items()
        ]

    def _noted(self, kind: str) -> list[str]:
        events = (event for event, times in self.events.most_common() if times)
        return [event.removeprefix(kind) for event in events if event.startswith(kind)]

    def _share(self, reads: int) -> str:
        return f"{reads / self.reads:.1%}" if self.reads else "–"


def totals(database: str) -> Counts:
    return _counts(database, [TOTALS])[0]


def last_hour(database: str) -> dict[int, Counts]:
    """By minute since 1970, the oldest first."""
    now = current_minute()
    minutes = range(now - MINUTES_KEPT + 1, now + 1)
    return dict(zip(minutes, _counts(database, list(map(minute_key, minutes))), strict=True))


def most_read(cache: ModelCache, count: int) -> dict[Any, int]:
    """Reads by primary key, in this hour of the clock and the one before. The most come first."""
    now, last = current_minute(), max(count, _CANDIDATES) - 1
    keys = [most_read_key(cache.declaration.label, minute) for minute in (now - 60, now)]
    reads = Counter[str]()
    for reply in _read(cache.database, keys, "zrange", 0, last, True, True):
        reads.update(reply)
    return {cache.ids.pk(row.partition(":")[2]): times for row, times in reads.most_common(count)}


def _counts(database: str, keys: list[str]) -> list[Counts]:
    found = [Counts(Counter) for _ in keys]
    for counts, reply in zip(found, _read(database, keys, "hgetall"), strict=True):
        for field, times in reply.items():
            label, _, event = field.partition(" ")
            counts[label][event] = times
    return found


def _read(database: str, keys: list[str], command: str, *args: Any) -> list[dict[str, int]]:
    """In one round trip. A key that cannot be read counts as empty."""
    wiring = wiring_of(database)
    wiring.reporter.report()

    def call() -> list[Any]:
        pipeline = wiring.client.primary.pipeline(transaction=False)
        for key in keys:
            getattr(pipeline, command)(wiring.client.prefix + key, *args)
        return pipeline.execute(raise_on_error=False)

    replies = ({} if isinstance(r, Exception) else dict(r) for r in wiring.client.attempt(call))
    return [{field.decode(): int(value) for field, value in each.items()} for each in replies]
