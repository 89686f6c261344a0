"""The most that something reaches while a block runs."""

import threading
from contextlib import suppress

import psutil

EVERY_S = 0.02


class Peak:
    def __init__(self, look):
        self._look, self._stop = look, threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self.first = self.most = look()

    def _watch(self):
        while not self._stop.wait(EVERY_S):
            self.most = max(self.most, self._look())

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        self._stop.set()
        self._thread.join()


def resident_mb(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).memory_info().rss / 1e6
    return 0
