"""The counts that all processes have reported. The page and /metrics both read them here."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from ..counting.reports import MINUTES_KEPT, TOTALS, current_minute, minute_key, most_read_key
from ..declaration import ModelCache
from ..entry import Source
from ..runtime import runtimes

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

Counts = Counter[tuple[str, str]]  # By model and event. A read's event is its source.


@dataclass(frozen=True)
class Traffic:
    """Counts by event, for some models over some time."""

    events: Counter[str]

    @classmethod
    def of(cls, counts: Counts, labels: Collection[str]) -> Self:
        events = Counter[str]()
        for (label, event), times in counts.items():
            events[event] += times if label in labels else 0
        return cls(events)

    @property
    def reads(self) -> int:
        return sum(self.events[source] for source in SOURCES)

    @property
    def hit_rate(self) -> str:
        return self._share(sum(self.events[source] for source in HITS))

    @property
    def tiers(self) -> list[tuple[str, str, int, str]]:
        return [
            (source, name, self.events[source], self._share(self.events[source]))
            for source, name in SOURCES.items()
        ]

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
    now, reads = current_minute(), Counter[str]()
    keys = [most_read_key(cache.label, minute) for minute in (now - 60, now)]
    for reply in _read(cache.database, "most_read", keys, max(count, _CANDIDATES)):
        reads.update(reply)
    return {cache.ids.pk(name): times for name, times in reads.most_common(count)}


def _counts(database: str, keys: list[str]) -> list[Counts]:
    return [
        Counter({field.partition(" ")[::2]: times for field, times in reply.items()})
        for reply in _read(database, "counts", keys)
    ]


def _read(database: str, script: str, keys: list[str], *args: int) -> list[dict[str, int]]:
    runtime = runtimes[database]
    runtime.reporter.report()
    return [
        {field.decode(): int(value) for field, value in zip(reply[::2], reply[1::2], strict=True)}
        for reply in runtime.store.run(script, keys, *args)
    ]
