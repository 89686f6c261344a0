"""CACHES["default"], from REDIS_URL. docs/deployment.md lists its forms."""

from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from redis.connection import ConnectionPool, parse_url

from shopsite.environment import SetupError

TIMEOUTS = {"SOCKET_TIMEOUT": 0.25, "SOCKET_CONNECT_TIMEOUT": 0.25}


def cache_settings(url: str) -> dict[str, Any]:
    try:
        location, options = _parse(urlsplit(url))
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
        "OPTIONS": TIMEOUTS | options,
    }


def _parse(url: SplitResult) -> tuple[str, dict[str, Any]]:
    scheme, _, topology = url.scheme.partition("+")
    match scheme, topology:
        case "unix", "" if url.path:
            return _location(url), {}
        case "redis" | "rediss", "" if len(_addresses(url, 6379)) == 1:
            return _location(url), {}
        case "redis" | "rediss", "sentinel":
            return _sentinel(url._replace(scheme=scheme))
        case "redis" | "rediss", "cluster":
            return _cluster(url._replace(scheme=scheme))
    raise ValueError("unknown scheme")


def _sentinel(url: SplitResult) -> tuple[str, dict[str, Any]]:
    service, _, db = url.path.strip("/").partition("/")
    if not service:
        raise ValueError("no service")
    query = dict(parse_qsl(url.query))
    login = {name: query.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    primary = _location(_with_host(url, "primary")._replace(path=f"/{db}", query=urlencode(query)))
    tls = {name: value for name, value in parse_url(primary).items() if name.startswith("ssl_")}
    tls["ssl"] = url.scheme == "rediss"
    timeouts = {name.lower(): value for name, value in TIMEOUTS.items()}
    # With rediss://, redis-py would replace Sentinel's connection class by the plain TLS one.
    return primary.replace("rediss://", "redis://", 1), {
        "CONNECTION_FACTORY": "django_redis.pool.SentinelConnectionFactory",
        "CONNECTION_POOL_KWARGS": {"service_name": unquote(service), "ssl": tls["ssl"]},
        "SENTINELS": _addresses(url, 26379),
        "SENTINEL_KWARGS": tls | login | timeouts,
    }


def _cluster(url: SplitResult) -> tuple[str, dict[str, Any]]:
    if url.path.strip("/") not in ("", "0"):
        raise SetupError("REDIS_URL names a database other than 0, which a Cluster does not have.")
    return _location(_with_host(url, _hosts(url)[0])), {
        "CONNECTION_FACTORY": "shops.cache.cluster.ClusterConnectionFactory",
        "CLUSTER_NODES": _addresses(url, 6379),
    }


def _location(url: SplitResult) -> str:
    """The URL for redis-py, checked now so that a typing slip does not pass for an outage."""
    if url.scheme != "unix":
        int(url.path.strip("/") or 0)  # redis-py would silently use database 0.
    location = f"{url.scheme}://{url.netloc}{url.path}{'?' if url.query else ''}{url.query}"
    try:
        ConnectionPool.from_url(location).make_connection()  # It does not connect yet.
    except TypeError as error:
        raise SetupError(f"REDIS_URL has an option that redis-py does not take: {error}") from None
    return location.replace(",", "%2C")  # django-redis splits a location at its commas.


def _hosts(url: SplitResult) -> list[str]:
    return [host.strip() for host in url.netloc.rpartition("@")[2].split(",")]


def _with_host(url: SplitResult, host: str) -> SplitResult:
    login, at, _ = url.netloc.rpartition("@")
    return url._replace(netloc=login + at + host)


def _addresses(url: SplitResult, default_port: int) -> list[tuple[str, int]]:
    addresses = []
    for host in _hosts(url):
        address = urlsplit(f"//{host}")
        if not address.hostname:
            raise ValueError("no host")
        addresses.append((address.hostname, address.port or default_port))
    return addresses
