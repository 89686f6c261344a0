"""Adds this process's counts to those of all processes, in Redis."""

import json
import secrets
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from importlib.resources import files
from time import time

from ..errors import Outage, RedisDown
from ..redis.client import Client
from .counters import Counters

TOTALS = "counts:total"
MINUTES_KEPT = 60
MOST_READ_KEPT = 10_000  # For each model and hour.
NAMES_PER_REPORT = 200  # The most read go first. The others add up here until their turn.
_HOUR_S, _DAY_S = 3600, 86400
_SCRIPT = (files(__package__) / "report.lua").read_text()


def current_minute() -> int:
    return int(time() // 60)


def minute_key(minute: int) -> str:
    return f"counts:minute:{minute}"


def most_read_key(label: str, minute: int) -> str:
    return f"most-read:{label}:{minute // 60}"


class Reporter:
    def __init__(self, client: Client, counters: Counters) -> None:
        self._client, self._counters = client, counters
        self._totals = Counter[str]()
        self._minutes = defaultdict[int, Counter[str]](Counter)
        self._names = Counter[str]()
        # A report that timed out may have arrived. It is sent again as it was, under its number.
        self._unconfirmed: dict[str, tuple[str, int, dict[str, int]]] = {}
        self._receipt_key, self._number = f"counts:receipt:{secrets.token_hex(8)}", 0
        self._lock = threading.Lock()
        self.outage = Outage("Redis refuses the cache's counts", "Redis takes counts again.")

    def report(self) -> None:
        """One round trip, or none if nothing has happened. What cannot be sent is kept."""
        with self._lock, suppress(RedisDown):  # The client has logged it.
            self._collect()
            self._send()
            if self._totals or self._names:
                self._seal()
                self._send()

    def collect(self) -> None:
        """Add up the reads noted so far, which frees their entries."""
        with self._lock:
            self._collect()

    def _collect(self) -> None:
        by_event, by_name = self._counters.take()
        now = current_minute()
        for (label, event), times in by_event.items():
            self._totals[f"{label} {event}"] += times
            self._minutes[now][f"{label} {event}"] += times
        for minute in [each for each in self._minutes if each <= now - MINUTES_KEPT]:
            del self._minutes[minute]
        self._names.update(by_name)
        if len(self._names) > MOST_READ_KEPT:
            self._names = Counter(dict(self._names.most_common()[: MOST_READ_KEPT // 2]))

    def _seal(self) -> None:
        """Move what has been collected into the next report."""
        report, now = self._unconfirmed, current_minute()
        report[TOTALS] = "counts", _DAY_S, self._totals
        for minute, counts in self._minutes.items():
            report[minute_key(minute)] = "counts", MINUTES_KEPT * 60, counts
        for name, times in self._names.most_common(NAMES_PER_REPORT):
            key = most_read_key(name.partition(":")[0], now)
            report.setdefault(key, ("ranking", 2 * _HOUR_S, {}))[2][name] = times
            del self._names[name]
        self._totals = Counter()
        self._minutes.clear()
        self._number += 1

    def _send(self) -> None:
        if report := self._unconfirmed:
            keys, additions = [self._receipt_key, *report], json.dumps(list(report.values()))
            if refusal := self._client.attempt(partial(self._add, keys, additions)):
                self.outage.begin(refusal.decode())
            else:
                self.outage.end(float("inf"))
            self._unconfirmed = {}

    def _add(self, keys: list[str], additions: str) -> bytes | None:
        names = [self._client.prefix + key for key in keys]
        args = self._number, additions, MOST_READ_KEPT
        return self._client.redis.eval(_SCRIPT, len(names), *names, *args)
