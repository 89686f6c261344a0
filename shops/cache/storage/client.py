"""The helper's own django-redis client, and the names of its keys."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.conf import settings
from django.db import connections
from django.utils.module_loading import import_string
from django_redis.cache import RedisCache
from redis.sentinel import MasterNotFoundError, SentinelConnectionPool

from ..conf import config
from ..database.workers import is_in_memory
from ..digest import digest
from ..errors import RedisDown


def key_prefix(database: str) -> str:
    """Name the database, in a hash tag that keeps our keys on one shard of a Cluster.

    Its host is left to the payload's shape. Processes that reach one database by two addresses
    then share invalidations, and two databases with one name share no data.
    """
    connection = connections[database]
    name = str(connection.settings_dict["NAME"])
    if is_in_memory(connection):
        name += str(os.getpid())
    elif connection.vendor == "sqlite":
        name = os.path.realpath(name)
    return f"shopcache:{{{digest(connection.vendor, name)}}}:"


def redis_backend() -> Any:
    """The configured cache, with short time-outs and a pool that the project cannot drain."""
    alias, timeout_s = config().cache_alias, config().redis_timeout_s
    params: dict[str, Any] = settings.CACHES.get(alias, {})
    if not params or not issubclass(import_string(params["BACKEND"]), RedisCache):
        raise RedisDown(f"CACHES[{alias!r}] is not a django-redis cache.")
    locations = params["LOCATION"]
    primary = (locations.split(",") if isinstance(locations, str) else locations)[0]
    url, _, query = primary.partition("?")
    # django-redis keeps one pool per URL, so the options that make ours differ go there.
    ours = {
        "socket_timeout": timeout_s,
        "socket_connect_timeout": timeout_s,
        "max_connections": 4096,  # A waiter holds one. Threads run out first.
        "protocol": 2,
    }
    options = params.get("OPTIONS", {})
    pool_options = {
        key: value
        for key, value in options.get("CONNECTION_POOL_KWARGS", {}).items()
        if not key.startswith(("retry", "decode_responses", "legacy_responses"))
    }
    return RedisCache(
        f"{url}?{urlencode(dict(parse_qsl(query)) | ours)}",
        {
            # No VERSION or KEY_FUNCTION: every deploy must invalidate the same keys.
            "KEY_PREFIX": params.get("KEY_PREFIX", ""),
            "OPTIONS": {
                **options,
                "SOCKET_TIMEOUT": timeout_s,
                "SOCKET_CONNECT_TIMEOUT": timeout_s,
                "CONNECTION_POOL_KWARGS": pool_options,
            },
        },
    )


class SentinelWatch:
    """After a planned failover, the replaced primary goes on taking writes for ten seconds."""

    def __init__(self) -> None:
        self._primary: tuple[str, int] | None = None

    def follow(self, client: Any, on_change: Callable[[], None]) -> None:
        """Ask Sentinel, if there is one, for the primary. This drops connections to any other."""
        pool = getattr(client, "connection_pool", None)
        if not isinstance(pool, SentinelConnectionPool):
            return
        self._primary = self._primary or pool.master_address
        with suppress(MasterNotFoundError):  # The primary may well outlive its Sentinels.
            named = pool.get_master_address()
            if self._primary not in (None, named):
                on_change()
            self._primary = named
