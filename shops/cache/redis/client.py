"""Reaching the one Redis primary that has a database's keys, and noticing when it fails."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha1
from importlib.resources import files
from operator import itemgetter
from typing import Any, TypeVar

from redis import RedisCluster, SentinelConnectionPool
from redis.exceptions import NoScriptError, RedisClusterException, RedisError, ResponseError
from redis.sentinel import MasterNotFoundError

from ..clock import monotonic
from ..errors import Outage, RedisDown, RedisFull
from .backend import redis_backend

T = TypeVar("T")

SENTINEL_RETRY_S = 1
SENTINEL_TIME_SHARE = 0.01  # About this much of the time goes on retrying one that hangs.
SENTINEL_LONGEST_REST_S = 20
_SCRIPT = (files(__package__) / "cache.lua").read_text()


class Client:
    def __init__(self, namespace: str) -> None:
        self.namespace = f"shopcache:{{{namespace}}}:"  # Braces keep our keys on one shard.
        self.outage = Outage("Redis is down, so the cache is bypassed", "Redis is back.")
        self.refusals = Outage("Redis refuses to store entries", "Redis stores entries again.")
        self._sentinels_choice: tuple[str, int] | None = None
        self._ask_sentinel_at = self._ask_in_order_at = 0.0

    @cached_property
    def backend(self) -> Any:
        return redis_backend()

    @cached_property
    def redis(self) -> Any:
        """The redis-py client. Like `backend` and `prefix`, use it inside `attempt`."""
        return self.backend.client.get_client(write=True)

    @cached_property
    def prefix(self) -> str:
        return str(self.backend.make_key(self.namespace))

    @property
    def primary(self) -> Any:
        """A client for commands that name no key, which a Cluster would send anywhere."""
        if isinstance(self.redis, RedisCluster):
            return self.redis.get_redis_connection(self.redis.get_node_from_key(self.prefix))
        return self.redis

    def attempt(self, call: Callable[[], T], *, needs_room: bool = False) -> T:
        """Turn any failure of Redis into RedisDown or RedisFull, and note the outage."""
        try:
            return call()
        except (RedisError, RedisClusterException, RedisDown) as error:
            if needs_room and isinstance(error, ResponseError):
                self.refusals.begin(error)
                raise RedisFull(f"Redis refused: {error}") from error
            self.outage.begin(error)
            raise RedisDown(f"Redis is unavailable: {error}") from error

    def run(self, step: str, keys: Sequence[str] = (), *args: Any, needs_room: bool = False) -> Any:
        """Run one step of cache.lua on these keys, which are given without the prefix."""
        if step != "new_epoch":
            self._follow_sentinel()

        def call() -> Any:
            text, sha = self._scripts[needs_room]
            names = [self.prefix + key for key in ("state", "changes", *keys)]
            rest = (len(names), *names, step, secrets.token_hex(8), *args)
            try:
                return self.redis.evalsha(sha, *rest)
            except NoScriptError:
                # Scripts are neither saved nor replicated. So this server was restarted or
                # promoted, and may hold entries whose invalidation it never heard of.
                if not needs_room:
                    self.redis.eval(text, 2, *names[:2], "new_epoch", secrets.token_hex(8))
                return self.redis.eval(text, *rest)

        return self.attempt(call, needs_room=needs_room)

    @cached_property
    def _scripts(self) -> dict[bool, tuple[str, str]]:
        """By whether a full Redis may refuse it. The prefix makes each one ours alone."""
        flags = {True: "", False: " flags=allow-oom"}
        texts = {key: f"#!lua{flags[key]}\n-- {self.prefix!r}\n{_SCRIPT}" for key in flags}
        return {
            key: (text, sha1(text.encode(), usedforsecurity=False).hexdigest())
            for key, text in texts.items()
        }

    def info(self, *sections: str) -> dict[str, Any]:
        """What INFO says, or nothing where it is forbidden."""

        def call() -> dict[str, Any]:
            with suppress(ResponseError):
                return self.primary.info(*sections)
            return {}

        return self.attempt(call)

    def _follow_sentinel(self) -> None:
        """Leave a primary that Sentinel has replaced. It would take writes for ten more seconds.

        It does not know that itself, so only asking before each step keeps all on one primary.
        """
        pool = self.attempt(lambda: getattr(self.redis, "connection_pool", None))
        if not isinstance(pool, SentinelConnectionPool) or monotonic() < self._ask_sentinel_at:
            return
        before = self._sentinels_choice or pool.master_address
        try:
            named = self._ask_sentinels(pool)
        except MasterNotFoundError:  # The primary may well outlive its Sentinels.
            self._ask_sentinel_at = monotonic() + SENTINEL_RETRY_S
            return
        if before not in (None, named):
            self.run("new_epoch")  # The new one has not heard what we told the old.
        self._sentinels_choice = named

    def _ask_sentinels(self, pool: SentinelConnectionPool) -> tuple[str, int]:
        """Sentinels disagree during a failover, so every process must ask the same one first.

        redis-py would stay for good with whichever answered while the first was away.
        """
        began = monotonic()
        if in_order := began >= self._ask_in_order_at:
            pool.sentinel_manager.sentinels = list(self._sentinels)
        named = pool.get_master_address()  # This drops the connections to any other primary.
        if in_order:
            rest_s = (monotonic() - began) / SENTINEL_TIME_SHARE
            self._ask_in_order_at = began + min(rest_s, SENTINEL_LONGEST_REST_S)
        return named

    @cached_property
    def _sentinels(self) -> list[Any]:
        def address(sentinel: Any) -> tuple[str, int]:
            return itemgetter("host", "port")(sentinel.get_connection_kwargs())

        return sorted(self.redis.connection_pool.sentinel_manager.sentinels, key=address)
