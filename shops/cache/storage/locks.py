"""Holding django-redis locks. They live one second, and are renewed while their holder does."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..errors import RedisDown
from .store import Store

RENEW_S = 0.25


@dataclass(eq=False)
class Hold:
    token: str
    names: list[str]  # Those still held. Empty it after a call that releases them.
    last_word: str = "done"  # What the waiters are told.


class Locks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._holder = f"{socket.gethostname()}:{os.getpid()}"
        self._holds: set[Hold] = set()

    @contextmanager
    def take(self, names: list[str]) -> Iterator[Hold]:
        """Hold those of the locks that are free now. Never waits."""
        token = f"{self._holder}:{secrets.token_hex(8)}"
        hold = Hold(token, self._store.acquire(names, token))
        self._holds.add(hold)
        try:
            yield hold
        finally:
            self._holds.remove(hold)
            if hold.names and not self._store.outage.active:
                with suppress(RedisDown):  # The store has logged it, and the locks will expire.
                    self._store.release(hold.names, token, hold.last_word)

    def renew(self) -> None:
        for hold in self._holds.copy():
            if hold.names and not self._store.outage.active:
                self._store.renew(hold.names, hold.token)
