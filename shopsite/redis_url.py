"""CACHES["default"], from REDIS_URL."""

from typing import Any

from redis.connection import parse_url

from shopsite.environment import SetupError

TIMEOUT_S = 1
SENTINEL_PORT = 26379
REDIS_PORT = 6379


def cache_settings(url: str) -> dict[str, Any]:
    try:
        location, options = _parse(url)
        parse_url(location)
    except ValueError:
        # Neither the URL nor the parser's message is shown: either may hold the password.
        raise SetupError(
            "REDIS_URL is not of the form redis://user:password@host:port/db, unix:///path, "
            "redis+sentinel://host:port,host:port/service/db or "
            "redis+cluster://host:port,host:port (rediss for TLS). "
            "Percent-encode any special characters in the password."
        ) from None
    return {
        "BACKEND": "django_redis.cache.RedisCache",
        "LOCATION": location,
        "OPTIONS": {"SOCKET_TIMEOUT": TIMEOUT_S, "SOCKET_CONNECT_TIMEOUT": TIMEOUT_S, **options},
    }


def _parse(url: str) -> tuple[str, dict[str, Any]]:
    return url, {}
