"""The cache's lock, for other work that a crowd should do one at a time."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from time import monotonic
from urllib.parse import quote

from django.db import DEFAULT_DB_ALIAS

from .errors import RedisDown, Refused, Unavailable
from .runtime import Runtime, runtimes


@contextmanager
def mutex(name: str, *, wait_s: float, using: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    """Admit one thread at a time across all processes, or raise Unavailable after `wait_s`.

    Without Redis it admits one in each process, and a frozen holder loses it. So it keeps a
    crowd off the database, and the database must still decide what is allowed.
    """
    runtime, deadline = runtimes[using], monotonic() + wait_s
    with ExitStack() as held:
        # One thread for each process asks Redis. The rest queue here.
        with runtime.local_locks_guard:  # A weak dictionary's setdefault is not atomic.
            local = runtime.local_locks.setdefault(name, threading.Lock())
        if not local.acquire(timeout=wait_s):
            raise Unavailable(f"{name} stayed locked for {wait_s:g} s.")
        held.callback(local.release)
        with suppress(RedisDown, Refused):  # The store has logged it.
            if not _take(runtime, f"mutex:{quote(name)}", deadline, held):
                raise Unavailable(f"{name} stayed locked for {wait_s:g} s.")
        yield


def _take(runtime: Runtime, name: str, deadline: float, held: ExitStack) -> bool:
    while not runtime.store.outage.active:
        with ExitStack() as attempt:
            if attempt.enter_context(runtime.locks.take([name])).names:
                held.push(attempt.pop_all())
                return True
        if monotonic() >= deadline:
            return False
        runtime.store.wait(name)
    runtime.keeper.may_answer(monotonic())  # Which looks, in the background, for Redis's return.
    return True
