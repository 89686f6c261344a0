"""The cache's lock, for other work that a crowd should do one at a time."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

from django.db import DEFAULT_DB_ALIAS

from ..clock import monotonic
from ..errors import Unavailable
from ..redis.locks import Locks
from .wiring import wiring_of


@contextmanager
def mutex(name: str, *, wait_s: float, using: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    """Admit one thread at a time across all processes, or raise Unavailable after `wait_s`.

    Without Redis it admits one in each process, and a frozen holder loses it. So it keeps a
    crowd off the database, and the database must still decide what is allowed.
    """
    wiring, deadline = wiring_of(using), monotonic() + wait_s
    if wiring.client.outage.active:  # Only a round notices that Redis is back.
        wiring.freshness.may_answer(monotonic(), wait=False)
    with ExitStack() as held:
        # One thread for each process asks Redis. The rest queue here.
        with wiring.mutexes_guard:  # A weak dictionary's setdefault is not atomic.
            local = wiring.mutexes.setdefault(name, threading.Lock())
        if admitted := local.acquire(timeout=wait_s):
            held.callback(local.release)
        if not (admitted and _take(wiring.locks, f"mutex:{quote(name)}", deadline, held)):
            raise Unavailable(f"{name} stayed locked for {wait_s:g} s.")
        yield


def _take(locks: Locks, name: str, deadline: float, held: ExitStack) -> bool:
    while True:
        with ExitStack() as attempt:
            hold = attempt.enter_context(locks.take([name]))
            if hold is None or hold.names:
                held.push(attempt.pop_all())
                return True
        if monotonic() >= deadline:
            return False
        locks.wait(name)
