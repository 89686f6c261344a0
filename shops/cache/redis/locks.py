"""django-redis locks. They live one second, and are renewed while their holder does."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..conf import config
from ..errors import RedisDown
from .client import Client

LOCK_MS = 1000
RENEW_S = 0.25


@dataclass(eq=False)
class Hold:
    token: str
    names: list[str]  # Those still held. Take out any that another call has released.
    last_word: str = "done"  # What the waiters are told.


class Locks:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._holder = f"{socket.gethostname()}:{os.getpid()}"
        self._holds: set[Hold] = set()

    @contextmanager
    def take(self, names: list[str]) -> Iterator[Hold | None]:
        """Hold those of the locks that are free now. Gives None if Redis will not say."""
        token, hold = f"{self._holder}:{secrets.token_hex(8)}", None
        with suppress(RedisDown):  # The client has logged it.
            if not self._client.outage.active:
                hold = Hold(token, self._acquire(names, token))
        if hold is None:
            yield None
            return
        self._holds.add(hold)
        try:
            yield hold
        finally:
            self._holds.remove(hold)
            keys = [f"{kind}:{name}" for name in hold.names for kind in ("lock", "waiters")]
            self._tell("release", keys, token, hold.last_word)

    def renew(self) -> None:
        for hold in self._holds.copy():
            self._tell("renew", [f"lock:{name}" for name in hold.names], hold.token, LOCK_MS)

    def wait(self, name: str) -> str:
        """Block briefly on a lock. Returns its holder's last word, or "" if there was none."""
        client, waiters = self._client, f"waiters:{name}"
        # Redis ends a block up to 100 ms late, which must still beat the socket's time-out.
        block_ms = max(1, min(100, int(config().redis_timeout_s * 1000) - 200))
        with suppress(RedisDown):
            if place := client.run("enlist", [f"lock:{name}", waiters], LOCK_MS):
                streams = {client.prefix + waiters: place}
                if reply := client.attempt(lambda: client.redis.xread(streams, block=block_ms)):
                    return reply[0][1][-1][1].get(b"why", b"").decode()
        return ""

    def holders(self, names: list[str]) -> list[str]:
        """For each lock, the host:pid that holds it, or ""."""
        tokens = self._client.run("holders", [f"lock:{name}" for name in names])
        return [token.decode(errors="replace").rpartition(":")[0] for token in tokens]

    def _acquire(self, names: list[str], token: str) -> list[str]:
        client, keys = self._client, [f"lock:{name}" for name in names]
        if len(names) > 1:
            taken = client.run("acquire", keys, token, LOCK_MS, needs_room=True)
            return [name for name, ok in zip(names, taken, strict=True) if ok]

        def call() -> bool:
            key = client.namespace + keys[0]
            lock = client.backend.lock(key, timeout=LOCK_MS / 1000, thread_local=False)
            return lock.acquire(blocking=False, token=token)

        return names if client.attempt(call, needs_room=True) else []

    def _tell(self, step: str, keys: list[str], *args: object) -> None:
        if keys and not self._client.outage.active:
            with suppress(RedisDown):  # The client has logged it, and the locks will expire.
                self._client.run(step, keys, *args)
