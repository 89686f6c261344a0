"""The helper's own django-redis cache, made from the project's settings."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.conf import settings
from django.utils.module_loading import import_string
from django_redis.cache import RedisCache
from django_redis.client import ShardClient

from ..conf import config
from ..errors import RedisDown

_NOT_FOR_US = ("retry", "decode_responses", "legacy_responses")


def redis_backend() -> Any:
    """The first configured server, with short time-outs and a pool the project cannot drain."""
    alias, timeout_s = config().cache_alias, config().redis_timeout_s
    params: dict[str, Any] = settings.CACHES.get(alias, {})
    if not params or not issubclass(import_string(params["BACKEND"]), RedisCache):
        raise RedisDown(f"CACHES[{alias!r}] is not a django-redis cache.")
    locations = params["LOCATION"]
    primary = (locations.split(",") if isinstance(locations, str) else locations)[0]
    url, _, query = primary.partition("?")
    # django-redis keeps one pool per URL, so the options that make ours differ go there.
    query_options = _for_us(dict(parse_qsl(query))) | {
        "socket_timeout": timeout_s,
        "socket_connect_timeout": timeout_s,
        "max_connections": 4096,  # A waiter holds one. Threads run out first.
        "protocol": 2,
    }
    options = dict(params.get("OPTIONS", {}))
    if "CLIENT_CLASS" in options and issubclass(
        import_string(options["CLIENT_CLASS"]), ShardClient
    ):
        del options["CLIENT_CLASS"]
    options |= {
        "SOCKET_TIMEOUT": timeout_s,
        "SOCKET_CONNECT_TIMEOUT": timeout_s,
        "CONNECTION_POOL_KWARGS": _for_us(options.get("CONNECTION_POOL_KWARGS", {})),
    }
    # No VERSION or KEY_FUNCTION: every deploy and tenant must invalidate through the same keys.
    ours = {"KEY_PREFIX": params.get("KEY_PREFIX", ""), "OPTIONS": options}
    return RedisCache(f"{url}?{urlencode(query_options)}", ours)


def _for_us(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if not key.startswith(_NOT_FOR_US)}
