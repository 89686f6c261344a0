"""What Redis holds for a row. Looking neither loads it nor counts as a read."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import time
from typing import Any

from ..engine.entry import Entry
from ..errors import Unavailable
from ..sources.rows.model_cache import ModelCache
from ..sources.wiring import wiring_of
from .health import cause_of


@dataclass(frozen=True)
class State:
    entry: Entry | None = None
    lock_holder: str = ""  # host:pid
    problem: str = ""  # Why the cache cannot be asked, or cannot answer, just now.
    obstacle: str = ""  # What may keep a read from storing it.

    @property
    def summary(self) -> str:
        if self.problem:
            return "Unknown"
        if not self.entry:
            return "Rebuilding" if self.lock_holder else "Not cached"
        if not self.entry.body:
            return "Cached as missing"
        return "Fresh" if time() < self.entry.fresh_until else "Expired"

    @property
    def age(self) -> str:
        return duration(time() - self.entry.built_at) if self.entry else ""

    @property
    def time_left(self) -> str:
        return duration(self.entry.fresh_until - time()) if self.entry else ""


def catch_up(database: str) -> None:
    """Drain the writes made so far, as the next read would. Unavailable if it would bypass."""
    wiring = wiring_of(database)
    wiring.freshness.refresh()
    if problem := wiring.why_bypassed():
        raise Unavailable(problem)


def stored(cache: ModelCache, pks: Sequence[Any]) -> dict[Any, Entry]:
    """Those of their entries that Redis would give to a read."""
    wiring, now = wiring_of(cache.database), time()
    keys = {cache.key(cache.ids.name(pk)): pk for pk in pks}
    mark, found = wiring.store.fetch(list(keys), reading=False)
    entries = (Entry.unpack(wiring.secret, key, mark, *each) for key, each in found.items())
    usable = [entry for entry in entries if entry and now < entry.usable_until]
    if scopes := frozenset().union(*(entry.scopes for entry in usable)) - cache.declaration.scopes:
        cache.declaration.scopes |= scopes  # The entries themselves are under fuller keys.
        return stored(cache, pks)
    return {keys[entry.key]: entry for entry in usable}


def states(cache: ModelCache, pks: Sequence[Any]) -> list[State]:
    """For each id, what the next read would find."""
    wiring = wiring_of(cache.database)
    try:
        catch_up(cache.database)
        entries = stored(cache, pks)
        holders = wiring.locks.holders([cache.key(cache.ids.name(pk)) for pk in pks])
    except Unavailable as error:
        return [State(problem=str(error))] * len(pks)
    obstacle = cause_of(wiring.timer.trigger_outage)
    return [
        State(entries.get(pk), holder, obstacle="" if pk in entries else obstacle)
        for pk, holder in zip(pks, holders, strict=True)
    ]


def duration(seconds: float) -> str:
    for unit, length_s in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds // length_s:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"
