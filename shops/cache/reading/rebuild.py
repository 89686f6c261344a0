"""Past process memory: fetch, else lock, load and store, else wait for whoever does."""

from concurrent.futures import wait
from time import monotonic, time

from django.db import DatabaseError, InterfaceError, OperationalError

from ..entry import Entry, Source
from ..errors import RedisDown, Refused, Unavailable
from ..payloads.payload import Payload
from ..runtime import Runtime
from ..storage.locks import RENEW_S, Hold
from .flights import Results

MAX_INVALIDATIONS = 2  # Of one awaited load. Past this, a key written often would starve readers.


class Rebuilder:
    def __init__(
        self, runtime: Runtime, payload: Payload, shape: str, *, remember: bool = True
    ) -> None:
        self._runtime, self._store, self._memory = runtime, runtime.store, runtime.memory
        self._payload, self._shape, self._remember = payload, shape, remember
        self._failed = f"failed {shape}"  # Another deploy's serializer may work where ours fails.

    def read(self, names: list[str], deadline: float, *, stale_ok: bool = True) -> Results:
        results: Results = {}
        heard: list[str] = []
        source: Source = "redis"
        try:
            while heard.count("changed") < MAX_INVALIDATIONS:
                _, cold = self._fetch(names, results, source, stale_ok)
                if not cold:
                    return results
                with self._runtime.locks.take(cold) as hold:
                    if hold.names:
                        self._rebuild(hold, results, deadline, stale_ok)
                if not (names := [name for name in cold if name not in results]):
                    return results
                # We hold no lock here, so overlapping batches cannot deadlock.
                heard.append(self._store.wait(names[0]))
                source = "waited"
                if heard[-1] == self._failed:
                    raise Unavailable(f"Another process failed to load {names[0]}.")
                if monotonic() > deadline:
                    raise Unavailable(f"Another process is still loading {names[0]}.")
        except (RedisDown, Refused) as error:
            self._count("refused" if isinstance(error, Refused) else "error")
        cold = [name for name in names if name not in results]
        return results | self.load(cold, deadline) if cold else results

    def load(self, names: list[str], deadline: float) -> Results:
        """Read the database on a loader thread, and give up if it hangs."""
        begun, keeper, loaders = monotonic(), self._runtime.keeper, self._runtime.loaders
        # Giving up early keeps the server's threads free for rows that are cached.
        if keeper.database_hangs and loaders.stuck:
            raise Unavailable("The database is still not answering.")
        job = loaders.submit(lambda: self._payload.entries(names))
        try:
            while not wait([job], min(RENEW_S, deadline - monotonic())).done:
                keeper.may_answer(monotonic())  # Its drains tell a slow query from a dead database.
                if not job.done() and (keeper.database_hangs or monotonic() > deadline):
                    loaders.abandon(job)
                    raise OperationalError("It did not answer in time.")
            entries = job.result()
        except (DatabaseError, InterfaceError) as error:
            keeper.load_failed(error)
            raise Unavailable(f"The database failed: {error}") from error
        keeper.load_worked(begun)
        return {entry.name: (entry, begun) for entry in entries}

    def _fetch(
        self, names: list[str], results: Results, source: Source, stale_ok: bool
    ) -> tuple[bytes, list[str]]:
        """Add what Redis has to the results. Return the epoch and the other names."""
        version, sent = self._memory.version, monotonic()
        epoch, found = self._store.fetch(names, self._shape)
        if not stale_ok:
            found = {name: entry for name, entry in found.items() if time() < entry.fresh_until}
        self._accept(list(found.values()), results, source, version, sent)
        return epoch, [name for name in names if name not in found]

    def _rebuild(self, hold: Hold, results: Results, deadline: float, stale_ok: bool) -> None:
        # The last holder may have stored between our fetch and our lock.
        epoch, cold = self._fetch(hold.names, results, "waited", stale_ok)
        if not cold:
            return
        hold.last_word = self._failed
        loaded = self.load(cold, deadline)
        hold.last_word = "done"
        results |= loaded  # Right for this reader, whatever Redis says next.
        if self._store.outage.active:
            return
        version, sent = self._memory.version, monotonic()
        entries = [entry for entry, _ in loaded.values()]
        accepted = self._store.save(entries, self._shape, epoch, hold.token)
        hold.names = [name for name in hold.names if name not in loaded]
        self._count("stored", len(accepted))
        self._count("refused", len(entries) - len(accepted))
        self._accept(accepted, results, "rebuilt", version, sent)

    def _accept(
        self, entries: list[Entry], results: Results, source: Source, version: int, sent: float
    ) -> None:
        """Take entries that Redis vouched for in a call sent at this memory version and time."""
        for entry in entries:
            entry.source = source
            results[entry.name] = entry, sent
        if entries and self._remember:
            self._memory.admit(self._shape, entries, version)

    def _count(self, event: str, times: int = 1) -> None:
        self._runtime.counters.count(self._payload.model._meta.label, event, times)
