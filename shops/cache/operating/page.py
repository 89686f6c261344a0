"""What the cache page shows about one database."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from ..changes.catalog import MAX_ROWS
from ..changes.timer import MAX_BACKLOG_COUNTED
from ..errors import Unavailable
from ..sources.declaration import declarations
from ..sources.rows.model_cache import ModelCache
from ..sources.wiring import wiring_of
from . import audit, statistics
from .chart import Chart
from .health import health
from .states import State, duration, states
from .statistics import Traffic

CHECKED_ROWS = 100  # Of each model's most read, compared with the database at each visit.
LISTED_ROWS = 10
LISTED_CAUSES = 3
RECENT_MINUTES = 5
ALARMS = "bad", "warning"  # The worse first.


class Finding(NamedTuple):
    subject: str
    level: Literal["good", "warning", "bad", "unknown"]
    text: str
    headline: str = ""  # Of the whole page, if this is its worst finding.


class Declared(NamedTuple):
    label: str
    kind: str
    traffic: Traffic
    causes: list[str]  # Why it was lately not cached, and the cure.


@dataclass
class Row:
    pk: Any
    reads: int
    state: State
    difference: str | None
    name: str = ""
    url: str = ""


@dataclass
class Ranking:
    cache: ModelCache
    plural: object
    rows: list[Row]
    checked: int
    wrong: int
    may_warm: bool = False


def _rank(cache: ModelCache) -> Ranking:
    reads = statistics.most_read(cache, CHECKED_ROWS)
    held = dict(zip(reads, states(cache, list(reads)), strict=True))
    entries = {pk: state.entry for pk, state in held.items() if state.entry}
    wrong = audit.differences(cache, entries)
    rows = [Row(pk, times, held[pk], wrong.get(pk)) for pk, times in reads.items()]
    listed = [row for place, row in enumerate(rows) if place < LISTED_ROWS or row.difference]
    return Ranking(cache, cache.model._meta.verbose_name_plural, listed, len(entries), len(wrong))


def _declared(label: str, minutes: list[Counter[str] | None]) -> Declared:
    """Its causes are those of the last minutes in which it was read, however long ago."""
    last = max((place for place, events in enumerate(minutes) if events), default=0)
    recent = Traffic.sum(minutes[: last + 1][-RECENT_MINUTES:])
    kind = declarations[label].kind if label in declarations else ""
    causes = recent.causes + recent.routine_causes
    return Declared(unquote(label), kind, Traffic.sum(minutes), causes[:LISTED_CAUSES])


class Section:
    may_invalidate = False

    def __init__(self, database: str, caches: list[ModelCache], *, shows_all: bool) -> None:
        """Without `shows_all`, it leaves out functions, views and every other model."""
        self.database = database
        self.health = health(database)
        self.rankings: list[Ranking] = []
        self.minutes: dict[int, Traffic] = {}
        self.problem = ""
        try:
            if not self.health.redis_problem:
                self._read_counts(caches, shows_all)
                self.rankings = list(map(_rank, caches))
        except Unavailable as error:
            self.problem = str(error)
        self.findings = [self._redis(), self._changes(), self._entries(), self._recent_reads()]

    def _read_counts(self, caches: list[ModelCache], shows_all: bool) -> None:
        hour = statistics.last_hour(self.database)
        labels = {cache.declaration.label for cache in caches}
        if shows_all:  # Another process may have imported a function or view that this has not.
            labels.update(label for counts in hour.values() for label in counts)
            labels.update(k for k, each in declarations.items() if each.using() == self.database)
        self.minutes = {at: Traffic.sum(map(each.get, labels)) for at, each in hour.items()}
        self.traffic = Traffic.sum(each.events for each in self.minutes.values())
        self.chart = Chart(self.minutes)
        found = (_declared(label, [each.get(label) for each in hour.values()]) for label in labels)
        self.declared = sorted(found, key=lambda d: (not d.causes, -d.traffic.reads, d.label))

    @property
    def verdict(self) -> Finding:
        worst = (each for level in ALARMS for each in self.findings if each.level == level)
        return next(worst, Finding("", "good", "", "The cache is working"))

    @property
    def redis_facts(self) -> dict[str, str]:
        if not (info := self.health.redis_info):
            return {}
        limit = (
            f"of {info.get('maxmemory_human')}" if int(info.get("maxmemory", 0)) else "(no limit)"
        )
        version = info.get("valkey_version") or info.get("redis_version", "")
        return {
            "Version": str(version),
            "Up for": duration(int(info.get("uptime_in_seconds", 0))),
            "Memory": f"{info.get('used_memory_human')} {limit}",
            "When full": info.get("maxmemory_policy", ""),
            "Keys evicted": f"{int(info.get('evicted_keys', 0)):,}",
            "Clients": info.get("connected_clients", ""),
            "Replicas": info.get("connected_slaves", ""),
        }

    def _redis(self) -> Finding:
        info = self.health.redis_info
        if problem := self.health.redis_problem:
            return Finding("Redis", "bad", problem, "Redis is down: reads go to the database")
        limit = int(info.get("maxmemory", 0))
        if info.get("maxmemory_policy") == "noeviction" and 0 < limit <= int(info["used_memory"]):
            text = "It is at its memory limit and may not evict, so nothing new is cached."
            return Finding("Redis", "warning", text, "Redis is full")
        if (refusal := wiring_of(self.database).reporter.outage).active:
            return Finding("Redis", "warning", refusal.cause, "The counts are incomplete")
        return Finding(
            "Redis", "good", f"Answers in {self.health.redis_round_trip_s * 1000:.1f} ms."
        )

    def _changes(self) -> Finding:
        subject, waiting = "Change backlog", self.health.backlog
        if problem := self.health.trigger_problem:
            return Finding(
                subject, "bad", problem, "Triggers are missing: reads go to the database"
            )
        if problem := self.health.drain_problem:
            return Finding(subject, "bad", problem, "Changes wait: reads go to the database")
        if self.health.database_problem or waiting is None:
            problem = self.health.database_problem or "It could not be counted."
            return Finding(subject, "bad", problem, "The database does not answer the cache")
        more = " or more" if waiting == MAX_BACKLOG_COUNTED else ""
        text = f"{waiting:,}{more} waiting. Every trigger is in place."
        if waiting > MAX_ROWS:
            return Finding(subject, "warning", text, "So many changes invalidate whole tables")
        return Finding(subject, "good", text)

    def _entries(self) -> Finding:
        subject = "Matches the database"
        checked = sum(ranking.checked for ranking in self.rankings)
        if wrong := sum(ranking.wrong for ranking in self.rankings):
            text = f"Wrong: {wrong} of the {checked} most read. Warming repairs them."
            return Finding(subject, "bad", text, "The cache holds wrong entries")
        if self.problem:
            return Finding(subject, "warning", self.problem, "The cache could not be checked")
        if not checked:
            return Finding(subject, "unknown", "Nothing to compare just now.")
        return Finding(subject, "good", f"{checked} of the {checked} most read, compared just now.")

    def _recent_reads(self) -> Finding:
        subject = f"Last {RECENT_MINUTES} minutes"
        if not self.minutes:
            return Finding(subject, "unknown", "Each process keeps its counts until Redis is back.")
        minutes = list(self.minutes.values())[-RECENT_MINUTES:]
        recent = Traffic.sum(minute.events for minute in minutes)
        text = (
            f"Reads: {recent.reads:,}. Errors: {recent.events['error']:,}. "
            f"Bypassed: {recent.events['bypass']:,}."
        )
        if recent.causes:
            text += " Some could not be cached."
            return Finding(subject, "warning", text, "Some reads cannot be cached: see why below")
        # A few reads are bypassed in good health: those that a write overtook.
        if recent.events["error"] or recent.events["bypass"] > recent.reads / 20:
            return Finding(subject, "warning", text, "The cache is working, after recent trouble")
        return Finding(subject, "good", text)
