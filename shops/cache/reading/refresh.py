"""Entries past their lifetime are served while one background thread reloads them."""

import threading
from time import monotonic, sleep

from ..conf import config
from ..errors import Outage
from ..storage.store import NAMES_PER_SCRIPT
from .rebuild import Rebuilder

BACK_OFF_S = 1


class Refresher:
    def __init__(self, rebuilder: Rebuilder, label: str) -> None:
        self._rebuilder = rebuilder
        self._wanted: set[str] = set()
        self._running = threading.Lock()
        self._outage = Outage(
            f"Refreshing {label} failed, so old entries are served", f"{label} refreshes again."
        )

    def want(self, name: str) -> None:
        if len(self._wanted) < NAMES_PER_SCRIPT:  # One left out is asked for by its next read.
            self._wanted.add(name)
        if self._running.acquire(blocking=False):
            threading.Thread(target=self._run, name="shopcache-refresh", daemon=True).start()

    def _run(self) -> None:
        try:
            while names := list(self._wanted):
                begun = monotonic()
                results = self._rebuilder.read(names, begun + config().deadline_s, stale_ok=False)
                self._outage.end(begun)
                self._wanted.difference_update(names)
                if any(entry.source == "bypass" for entry, _ in results.values()):  # Not stored.
                    sleep(BACK_OFF_S)
        except Exception as error:
            self._outage.begin(error)
            self._wanted.clear()
            sleep(BACK_OFF_S)
        finally:
            self._running.release()
