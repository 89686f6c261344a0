"""The helper's own django-redis client, and the names of its keys."""

import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.conf import settings
from django.db import connections
from django.utils.module_loading import import_string
from django_redis.cache import RedisCache
from hiredis import pack_command
from redis import ConnectionError, ConnectionPool, ResponseError

from .conf import config
from .errors import RedisDown
from .workers import is_in_memory


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=6).hexdigest()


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


def sender(client: Any) -> Callable[..., Any]:
    """A function that sends one command, which must be safe to repeat, and returns its reply.

    A turn through redis-py's pool costs as much as the round trip, so we keep connections
    ourselves, except under Sentinel and Cluster, whose clients have to choose the server.
    """
    pool: Any = getattr(client, "connection_pool", None)
    if type(pool) is not ConnectionPool:
        return client.execute_command
    idle: list[Any] = []

    def send(*command: Any) -> Any:
        packed = [pack_command(command)]
        try:
            connection = idle.pop()
        except IndexError:
            connection = pool.connection_class(**pool.connection_kwargs)
        try:
            if connection.is_connected:
                with suppress(ConnectionError):  # Redis may have closed it while it lay idle.
                    connection.send_packed_command(packed)
                    return connection.read_response()
            connection.send_packed_command(packed)
            return connection.read_response()
        except ResponseError:
            raise
        except BaseException:
            connection.disconnect()  # A reply may be on its way. It reopens when next used.
            raise
        finally:
            idle.append(connection)

    return send
