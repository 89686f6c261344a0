"""One caller's read, as it goes from memory to Redis to the database."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from time import time

from ..redis.store import Mark
from .entry import NOWHERE, Entry
from .flights import Results

# Gives an entry for each key, and perhaps others to store beside them. It runs on the caller's
# thread, and is told the mark from before its first query.
Load = Callable[[list[str], Mark], list[Entry]]


@dataclass(slots=True)
class Read:
    group: str  # Its declaration's label.
    load: Load
    started: float
    deadline: float  # For waiting on other readers.
    trusted: bool  # Whether it may use memory and Redis.
    warming: bool  # Then it fills Redis alone, and takes no expired entry.
    mark: Mark = NOWHERE  # From its latest fetch.
    results: Results = field(default_factory=dict)
    expired: dict[str, Entry] = field(default_factory=dict)

    def take(self, entries: Iterable[Entry], as_of: float) -> None:
        now = time()
        for entry in entries:
            if entry.is_fresh(now):
                self.results[entry.key] = entry, as_of
            elif entry.fresh_until <= now < entry.usable_until and not self.warming:
                self.expired[entry.key] = entry

    def missing(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if key not in self.results]
