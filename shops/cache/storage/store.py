"""What the cache says to Redis. Each method is one round trip, and safe to repeat."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from hashlib import sha1
from importlib.resources import files
from time import monotonic, time
from typing import Any, TypeVar

from redis.exceptions import NoScriptError, RedisClusterException, RedisError, ResponseError

from ..conf import config
from ..entry import Entry
from ..errors import Outage, RedisDown, Refused
from .client import SentinelWatch, key_prefix, redis_backend
from .sender import sender

T = TypeVar("T")

LOCK_MS = 1000
NAMES_PER_SCRIPT = 1000  # Redis serves nobody else while a script runs.
_REFUSABLE = {"acquire", "store"}  # All other scripts must work on a full Redis.


@cache
def _script(name: str) -> tuple[str, str]:
    folder = files(__package__) / "lua"
    shebang = "#!lua\n" if name in _REFUSABLE else "#!lua flags=allow-oom\n"
    text = shebang + (folder / "prelude.lua").read_text() + (folder / f"{name}.lua").read_text()
    return sha1(text.encode(), usedforsecurity=False).hexdigest(), text


class Store:
    def __init__(self, database: str) -> None:
        self._namespace = key_prefix(database)
        self._sentinel = SentinelWatch()
        self.outage = Outage("Redis is down, so the cache is bypassed", "Redis is back.")
        self.refusals = Outage("Redis refuses to store entries", "Redis stores entries again.")

    @cached_property
    def _backend(self) -> Any:
        return redis_backend()

    @cached_property
    def redis(self) -> Any:
        """The redis-py client. Use it inside `attempt`."""
        return self._backend.client.get_client(write=True)

    @cached_property
    def _send(self) -> Callable[..., Any]:
        return sender(self.redis)

    @cached_property
    def prefix(self) -> str:
        return str(self._backend.make_key(self._namespace))

    def attempt(self, call: Callable[[], T], *, refusable: bool = False) -> T:
        """Turn any failure of Redis into RedisDown or Refused, and note the outage."""
        try:
            return call()
        except (RedisError, RedisClusterException, RedisDown) as error:
            if refusable and isinstance(error, ResponseError):
                self.refusals.begin(error)
                raise Refused(f"Redis refused: {error}") from error
            self.outage.begin(error)
            raise RedisDown(f"Redis is unavailable: {error}") from error

    def run(self, script: str, keys: Sequence[str], *args: str | bytes | int) -> Any:
        """Run lua/<script>.lua on the head and these keys, which are given without the prefix."""
        sha, text = _script(script)

        def call() -> Any:
            prefix = self.prefix
            rest = (len(keys) + 1, prefix + "head", *[prefix + key for key in keys], *args)
            try:
                return self._send("EVALSHA", sha, *rest)
            except NoScriptError:
                return self._send("EVAL", text, *rest)

        return self.attempt(call, refusable=script in _REFUSABLE)

    def fetch(self, names: list[str], shape: str) -> tuple[bytes, dict[str, Entry]]:
        """The epoch, and those entries that can be served."""
        epoch, *values = self.run("fetch", [f"entry:{name}" for name in names], shape)
        now, found = time(), {}
        for name, value in zip(names, values, strict=True):
            entry = value and Entry.unpack(name, shape, epoch, value)
            if entry and now < entry.usable_until:
                found[name] = entry
        return epoch, found

    def save(self, entries: list[Entry], shape: str, epoch: bytes, token: str) -> list[Entry]:
        """Store entries under the fence, release their locks, and return the accepted ones."""
        sent, now = monotonic(), time()
        args: list[bytes | int] = []
        for entry in entries:
            life_ms = max(1, int((entry.usable_until - now) * 1000))
            args += entry.pack(shape, epoch), life_ms, int(entry.body is not None)
        keys = _keys((entry.name for entry in entries), "entry", "lock", "waiters")
        accepted = self.run("store", ["missing", *keys], token, epoch, shape, *args)
        self.refusals.end(sent)
        return [entry for entry, ok in zip(entries, accepted, strict=True) if ok]

    def invalidate(self, names: list[str]) -> None:
        for start in range(0, len(names), NAMES_PER_SCRIPT):
            some = names[start : start + NAMES_PER_SCRIPT]
            keys = _keys(some, "entry", "lock", "waiters")
            self.run("invalidate", ["feed", *keys], " ".join(some))

    def new_epoch(self) -> None:
        self.run("new_epoch", [])

    def follow_sentinel(self) -> None:
        # A new primary has not heard what we told the old.
        self.attempt(lambda: self._sentinel.follow(self.redis, on_change=self.new_epoch))

    def poll(self, epoch: bytes, count: bytes) -> tuple[bytes, bytes, list[str] | None]:
        """The head's epoch and count, and what was invalidated since: None for "anything"."""
        epoch, count, names = self.run("poll", ["feed"], epoch, count)
        return epoch, count, None if names == b"*" else names.decode().split()

    def acquire(self, names: list[str], token: str) -> list[str]:
        """Take those locks that are free, and return their names."""
        if len(names) > 1:
            taken = self.run("acquire", _keys(names, "lock"), token, LOCK_MS)
            return [name for name, ok in zip(names, taken, strict=True) if ok]

        def call() -> bool:
            key = f"{self._namespace}lock:{names[0]}"
            lock = self._backend.lock(key, timeout=LOCK_MS / 1000, thread_local=False)
            return lock.acquire(blocking=False, token=token)

        return names if self.attempt(call, refusable=True) else []

    def renew(self, names: list[str], token: str) -> None:
        self.run("renew", _keys(names, "lock"), token, LOCK_MS)

    def release(self, names: list[str], token: str, why: str) -> None:
        self.run("release", _keys(names, "lock", "waiters"), token, why)

    def wait(self, name: str) -> str:
        """Block briefly on a lock (two round trips). Return its holder's last word, or ""."""
        position = self.run("enlist", _keys([name], "lock", "waiters"), LOCK_MS)
        if position is None:
            return ""
        # Redis ends a block up to 100 ms late, which must still beat the socket's time-out.
        block_ms = max(1, min(100, int(config().redis_timeout_s * 1000) - 200))
        streams = {f"{self.prefix}waiters:{name}": position}
        reply = self.attempt(lambda: self.redis.xread(streams, block=block_ms))
        return reply[0][1][-1][1].get(b"why", b"").decode() if reply else ""


def _keys(names: Iterable[str], *kinds: str) -> list[str]:
    return [f"{kind}:{name}" for name in names for kind in kinds]
