"""Managers and routers that may follow a tenant, and so must be part of a key.

A scope is the name of one of them, such as "manager:shops.Shop:objects" or "router:shops.Shop".
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from django.apps import apps
from django.core.exceptions import EmptyResultSet
from django.db import router
from django.db.models import Manager, Model

from ..changes.watched import table_name
from .values import is_time


@cache
def models_of(table: str) -> list[type[Model]]:
    """The models that have this table, and then their proxies."""
    found = [m for m in apps.get_models(include_auto_created=True) if table_name(m) == table]
    return sorted(found, key=lambda model: model._meta.proxy)


def scopes_of(tables: Iterable[str], *, routed: bool = True) -> set[str]:
    scopes: set[str] = set()
    for table in tables:
        scopes |= _table_scopes(table)
        if routed and router.routers:
            scopes.update(f"router:{model._meta.label}" for model in models_of(table))
    return scopes


@cache
def _table_scopes(table: str) -> frozenset[str]:
    return manager_scopes(models_of(table))


def manager_scopes(models: Iterable[type[Model]]) -> frozenset[str]:
    return frozenset(
        f"manager:{model._meta.label}:{manager.name}"
        for model in models
        for manager in model._meta.managers
        if has_own_code(manager)
    )


def has_own_code(manager: Any) -> bool:
    return type(manager).get_queryset is not Manager.get_queryset


def value_of(scope: str, database: str) -> object:
    """For the present caller: the router's answer, or the manager's SQL without its times."""
    kind, label, *name = scope.split(":")
    try:
        model = apps.get_model(label)
        if kind == "router":
            return router.db_for_read(model)
        rows: Any = model._meta.managers_map[name[0]].get_queryset()
        query = rows.query
        # Compiling costs more than all the rest of a hit, and many managers only set an order.
        narrows = query.where or query.annotations or query.extra or query.is_sliced
        sql = _sql(rows, database) if narrows or query.combinator else repr(query.order_by)
        return rows._db, sql, _prefetches(rows, database)
    except Exception as error:  # It may insist on a tenant that the cached code itself chooses.
        return type(error).__name__


def _sql(rows: Any, database: str) -> object:
    try:
        sql, params = rows.query.get_compiler(database).as_sql()
    except EmptyResultSet:
        return None
    # psycopg wraps JSON and bytes in objects whose repr is cut short.
    return sql, [getattr(each, "obj", each) for each in params if not is_time(each)]


def _prefetches(rows: Any, database: str) -> object:
    querysets = (getattr(each, "queryset", None) for each in rows._prefetch_related_lookups)
    return [_sql(each, database) for each in querysets if each is not None]
