"""Past process memory: fetch, else lock, load and store, else wait for whoever does."""

from collections.abc import Callable
from contextlib import nullcontext

from ..clock import monotonic
from ..errors import DatabaseFailed, Overdue, RedisDown, RedisFull
from ..redis.locks import Hold, Locks
from ..redis.store import Store
from .contention import MAX_REFUSALS, Contention
from .entry import NOWHERE, Entry, Source
from .flights import Results
from .freshness import Freshness
from .memory import Memory
from .read import Read

MAX_FRUITLESS_WAITS = 2  # Past this, a key that is written often would starve its readers.


class Rebuilder:
    def __init__(
        self,
        store: Store,
        locks: Locks,
        memory: Memory,
        freshness: Freshness,
        secret: bytes,
        count: Callable[[str, str, int], None],
    ) -> None:
        self.contention = Contention()
        self._store, self._locks, self._memory = store, locks, memory
        self._freshness, self._secret, self._count = freshness, secret, count

    def fetch(self, read: Read, keys: list[str], source: Source) -> None:
        """Take what Redis has, and note the mark from which the rest may be loaded."""
        if not read.trusted:
            return
        try:
            sent = monotonic()
            mark, stored = self._store.fetch(keys)
            # A new epoch may mean new triggers, and a load must know them before it is stored.
            is_news = len(stored) < len(keys) and mark.epoch != self._freshness.epoch
            if is_news and not self._freshness.database_is_down:
                self._freshness.refresh()
                mark, stored = self._store.fetch(keys)
        except RedisDown:
            self._count(read.group, "error", 1)
            read.trusted, read.mark = False, NOWHERE
            return
        read.mark = mark if mark.epoch == self._freshness.epoch else NOWHERE
        entries = (Entry.unpack(self._secret, key, mark, *each) for key, each in stored.items())
        read.take(self._vouched(read, list(filter(None, entries)), source), sent)

    def rebuild(self, read: Read, keys: list[str]) -> Results:
        """Get each entry by loading it, or from whoever holds its lock."""
        fruitless = 0
        while keys and fruitless < MAX_FRUITLESS_WAITS:
            self.load_if_free(read, keys)
            if not (keys := read.missing(keys)):
                break
            if monotonic() >= read.deadline:
                raise Overdue(f"Another process is still loading {keys[0]}.")
            # We hold none of these locks here, so overlapping batches cannot deadlock.
            awaited, word = keys[0], self._locks.wait(keys[0])
            if word == "failed":
                raise DatabaseFailed(f"Another process failed to load {awaited}.")
            if word == "alone":
                break
            self.fetch(read, keys, "waited")
            keys = read.missing(keys)
            fruitless += word == "done" and awaited in keys
        if keys:
            self.load(read, keys)
        return read.results.copy()

    def load(self, read: Read, keys: list[str], hold: Hold | None = None) -> None:
        if self._freshness.database_hangs:  # Giving up keeps the server's threads free for hits.
            raise DatabaseFailed("The database is still not answering.")
        begun, entries = monotonic(), read.load(keys, read.mark)
        for entry in entries:
            read.results[entry.key] = entry, begun  # Right for this reader, whatever Redis says.
            if entry.cause:
                self.contention.note_refused(entry.key, MAX_REFUSALS)
        if storable := [each for each in entries if not each.cause and each.mark != NOWHERE]:
            self._save(read, storable, hold or Hold("", []))

    def load_if_free(self, read: Read, keys: list[str]) -> Results:
        """Load those whose locks are free, or all of them if there are no locks to be had."""
        with self._locks.take(keys) if read.trusted else nullcontext() as hold:
            if hold and hold.names:  # The last holder may have stored since our fetch.
                self.fetch(read, hold.names, "waited")
            hold = hold or Hold("", keys)
            try:
                if cold := read.missing(hold.names):
                    self.load(read, cold, hold)
                    hold.last_word = "alone"  # Of every result that was not stored or refused.
            except Exception as error:  # If it is only cancelled, one of its waiters takes over.
                hold.last_word = "failed" if isinstance(error, DatabaseFailed) else "alone"
                raise
        return read.results.copy()

    def _save(self, read: Read, entries: list[Entry], hold: Hold) -> None:
        sent, locked = monotonic(), set(hold.names)
        records = [e.pack(self._secret, hold.token if e.key in locked else "") for e in entries]
        try:
            position, stored = self._store.save(read.group, records)
        except RedisDown as error:
            self._count(read.group, "refused" if isinstance(error, RedisFull) else "error", 1)
            return
        hold.names = list(locked.difference(entry.key for entry in entries))
        accepted = []
        for entry, ok in zip(entries, stored, strict=True):
            if ok:
                entry.mark = entry.mark._replace(position=position)
                read.results[entry.key] = entry, sent
                accepted.append(entry)
                self.contention.note_stored(entry.key)
            else:
                self.contention.note_refused(entry.key)
        self._count(read.group, "stored", len(accepted))
        self._count(read.group, "refused", len(entries) - len(accepted))
        self._vouched(read, accepted, "rebuilt")

    def _vouched(self, read: Read, entries: list[Entry], source: Source) -> list[Entry]:
        for entry in entries:
            entry.source = source
        if entries and not read.warming:
            self._memory.admit(entries)
        return entries
