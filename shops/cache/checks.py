"""System checks. A server that is not running is an outage, which the log reports instead."""

from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from os.path import exists
from typing import Any

from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from redis.exceptions import AuthenticationError, ResponseError

from .conf import config
from .declaration import ModelCache, declared
from .errors import RedisDown
from .payloads.dependencies import watched
from .storage.client import redis_backend
from .storage.store import Store
from .watching import triggers

OLDEST_REDIS = 7
_found_at_start_up: list[ModelCache] = []


def register() -> None:
    _found_at_start_up[:] = declared()
    checks.register(check_configuration)
    checks.register(check_servers)


def check_configuration(**_: Any) -> list[checks.CheckMessage]:
    found: list[checks.CheckMessage] = []
    try:
        config()
        redis_backend()
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), id="shopcache.E001")]
    except RedisDown as error:
        found.append(_bypassed(str(error), "Use django_redis.cache.RedisCache.", "W001"))
    for cache in declared():
        try:
            cache.payload.check()
        except ImproperlyConfigured as error:
            found.append(checks.Error(str(error), id="shopcache.E002"))
        if cache not in _found_at_start_up:
            message = f"The cache of {cache.label} is declared after start-up."
            hint = "Declare it in the app's caches.py, so that processes that only write know it."
            found.append(checks.Error(message, hint, id="shopcache.E003"))
    for database in watched:
        if (vendor := connections[database].vendor) not in triggers.EVENTS:
            message = f"The database {database!r} is {vendor}, for which there are no triggers."
            found.append(_bypassed(message, "Use PostgreSQL or SQLite.", "W002"))
    return found


def check_servers(databases: Iterable[str] | None = None, **_: Any) -> list[checks.CheckMessage]:
    found = []
    for database in watched.keys() & set(watched if databases is None else databases):
        if (tables := _unguarded_tables(connections[database])) is None:
            continue
        if tables:
            message = f"Triggers are missing or disabled on {', '.join(tables)}."
            found.append(_bypassed(message, "Run `manage.py migrate`.", "W003"))
        if problem := _redis_problem(Store(database)):
            found.append(_bypassed(problem, f"It needs a Redis {OLDEST_REDIS}+ primary.", "W004"))
    return found


def _unguarded_tables(connection: Any) -> list[str] | None:
    """None if the database is out of reach or not migrated, which whatever needs it will say."""
    with suppress(Exception), ExitStack() as stack:  # Test runners forbid it with their own errors.
        if connection.connection is None:
            if connection.vendor == "sqlite" and not exists(connection.settings_dict["NAME"]):
                return None  # Connecting would create it.
            connection = stack.enter_context(closing(connection.copy()))
            if connection.vendor == "postgresql":  # Every command runs this, so it must be quick.
                connection.settings_dict["OPTIONS"] |= {"connect_timeout": 2, "pool": None}
        if triggers.has_table(connection):
            return triggers.unguarded_tables(connection)
    return None


def _redis_problem(store: Store) -> str:
    """Try what the cache does: an old server, a replica and a narrow ACL all refuse it."""
    store.outage.active = True  # The check reports it, so the log need not.
    try:
        store.invalidate(["check"])  # No entry has this name.
    except RedisDown as error:
        if isinstance(error.__cause__, ResponseError | AuthenticationError):
            return str(error)
    return ""


def _bypassed(message: str, hint: str, number: str) -> checks.CheckMessage:
    # Not an error: answers stay right, and `migrate` must be able to run.
    return checks.Warning(f"{message} The cache is bypassed.", hint, id=f"shopcache.{number}")
