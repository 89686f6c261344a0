"""System checks. A server that is not running is an outage, which the log reports instead."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connections
from django.urls import get_resolver

from .changes import triggers, watched
from .errors import RedisDown
from .operating.redis_permissions import refusal
from .reads import causes, trail
from .redis.backend import redis_backend
from .sources.declaration import OTHER_CACHES, declarations
from .sources.rows.model_cache import ModelCache, declared
from .sources.views.names import NO_MIDDLEWARE
from .sources.wiring import Wiring

OLDEST_REDIS = 7
_found_at_start_up: list[ModelCache] = []


def register() -> None:
    _found_at_start_up[:] = declared()
    checks.register(check_configuration)
    checks.register(check_servers, checks.Tags.database)


def check_configuration(**_: Any) -> list[checks.CheckMessage]:
    found: list[checks.CheckMessage] = []
    try:
        databases = watched.databases()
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
    for database in databases:
        if (vendor := connections[database].vendor) not in triggers.DIALECTS:
            message = f"The database {database!r} is {vendor}, for which there are no triggers."
            found.append(_bypassed(message, "Use PostgreSQL or SQLite.", "W002"))
    found += _check_middleware()
    for app in filter(apps.is_installed, OTHER_CACHES):
        message = "Only what has a lifetime of its own is cached."
        found.append(checks.Warning(message, causes.other_cache(app), id="shopcache.W005"))
    return found


def _check_middleware() -> Iterator[checks.CheckMessage]:
    if getattr(settings, "ROOT_URLCONF", None):
        get_resolver().url_patterns  # noqa: B018  # Importing them declares the views.
    if not trail.is_recorded() and any(e.kind == "view" for e in declarations.values()):
        yield checks.Warning("No view is cached.", NO_MIDDLEWARE, id="shopcache.W007")


def check_servers(databases: Iterable[str] | None = None, **_: Any) -> list[checks.CheckMessage]:
    """Like Django's own, it reaches a server only for `check --database` and `migrate`."""
    found: list[checks.CheckMessage] = []
    with suppress(ImproperlyConfigured, DatabaseError):  # Whatever needs them will say so.
        for database in databases or ():
            if triggers.has_change_table(connections[database]):
                found += _check_triggers(database)
            if database in watched.databases() and (problem := refusal(Wiring(database).client)):
                hint = f"It needs a Redis {OLDEST_REDIS}+ primary, and the deployment page's ACL."
                found.append(_bypassed(problem, hint, "W004"))
    return found


def _check_triggers(database: str) -> Iterator[checks.CheckMessage]:
    catalog = triggers.read_catalog(connections[database])
    if tables := ", ".join(catalog.unguarded):
        message = f"Triggers are missing or changed on {tables}, so what reads them is not cached."
        yield checks.Warning(message, "Run `manage.py migrate`.", id="shopcache.W003")
    for table in catalog.tables.values():
        if table.obstacle:
            message = f"{table.name} {table.obstacle}, so what reads it is not cached."
            yield checks.Warning(message, id="shopcache.W006")


def _bypassed(message: str, hint: str, number: str) -> checks.CheckMessage:
    # Not an error: answers stay right, and `migrate` must be able to run.
    return checks.Warning(f"{message} The cache is bypassed.", hint, id=f"shopcache.{number}")
