"""The read path."""

from time import monotonic, time

from ..conf import config
from ..database.workers import in_transaction
from ..entry import Entry
from ..errors import Unavailable
from ..payloads.payload import Payload
from ..runtime import Runtime, thread_connections
from .flights import Flights
from .rebuild import Rebuilder
from .refresh import Refresher

WARM_ATTEMPTS = 3  # A write during a load has that row's store refused.


class Reader:
    """One declaration in one process."""

    def __init__(self, runtime: Runtime, payload: Payload) -> None:
        self.runtime, self.shape = runtime, payload.shape()
        self._payload, self._label = payload, payload.model._meta.label
        self._rebuilder = Rebuilder(runtime, payload, self.shape)
        self._warmer = Rebuilder(runtime, payload, self.shape, remember=False)
        self._refresher = Refresher(self._rebuilder, self._label)
        # Apart, so that a reader who may not trust Redis shares nothing that came from it.
        self._flights, self._bypass_flights = Flights(), Flights()

    def read(self, names: list[str]) -> dict[str, Entry]:
        """An entry for each of these distinct names: from memory, Redis or the database."""
        runtime, started = self.runtime, monotonic()
        entries: dict[str, Entry] = {}
        try:
            if in_transaction(thread_connections.by_alias[runtime.database]):
                # It must see its own writes, and nobody else may.
                return {entry.name: entry for entry in self._payload.entries(names)}
            if cached := runtime.keeper.may_answer(started):
                try:
                    entries = runtime.memory.get(self.shape, names, started)
                except Unavailable:  # The poll failed.
                    cached = False
            if len(entries) < len(names):
                cold = [name for name in names if name not in entries]
                deadline = started + config().deadline_s
                if cached:
                    entries |= self._flights.share(cold, self._rebuilder.read, deadline)
                else:
                    entries |= self._bypass_flights.share(cold, self._rebuilder.load, deadline)
        except Exception:
            runtime.counters.count(self._label, "error")
            raise
        now, count = time(), runtime.counters.reads.append
        for name, entry in entries.items():
            if now >= entry.fresh_until:
                self._refresher.want(name)
                entry = entries[name] = entry.via("stale")
            count(entry)
        return entries

    def warm(self, names: list[str]) -> int:
        """Put fresh entries in Redis, and none in memory. Return how many rows exist."""
        existing = 0
        for _ in range(WARM_ATTEMPTS):
            if not self.runtime.keeper.may_answer(monotonic()):
                break
            results = self._warmer.read(names, monotonic() + config().deadline_s, stale_ok=False)
            stored = {
                name: entry for name, (entry, _) in results.items() if entry.source != "bypass"
            }
            existing += sum(entry.body is not None for entry in stored.values())
            if not (names := [name for name in names if name not in stored]):
                return existing
        outages = self.runtime.store.outage, self.runtime.keeper.trigger_outage
        cause = next((outage.cause for outage in outages if outage.active), "Redis refused them")
        raise Unavailable(f"{len(names)} entries could not be stored. {cause}")
