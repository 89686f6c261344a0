"""From rows to JSON bytes, refusing whatever could go stale unseen or differ between callers."""

import re
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import Any, NoReturn

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.models import Model, Prefetch, QuerySet
from django.utils import timezone, translation
from rest_framework.renderers import JSONRenderer

from .dependencies import dependencies_of, relations
from .shape import all_fields, shape_of

_TABLE = re.compile(r'\b(?:FROM|JOIN)\s+"?(\w+)', re.I)


class _NoContext(dict[str, Any]):
    def __init__(self, serializer_name: str) -> None:
        self._serializer_name = serializer_name

    def __getitem__(self, key: object, *_: object) -> NoReturn:
        raise ImproperlyConfigured(
            f"{self._serializer_name} reads context[{key!r}], but one cached payload is shared "
            "by every request."
        )

    get = __contains__ = __getitem__


class Payload:
    def __init__(
        self, serializer_class: Any, related: Collection[str], version: object, database: str
    ) -> None:
        self.model: type[Model] = serializer_class.Meta.model
        self.dependencies = dependencies_of(self.model, related)
        self._serializer_class, self._name = serializer_class, serializer_class.__name__
        self._related, self._version, self._database = sorted(related), version, database
        self._local = threading.local()

    def shape(self) -> str:
        models: list[type] = [dependency.model for dependency in self.dependencies]
        manager = type(self.model._default_manager)
        more = self._related, self._version, manager
        return shape_of(self._serializer, models, self._database, *more)

    def check(self) -> None:
        """Refuse at start-up a payload that can be seen to depend on the request."""
        for field in all_fields(self._serializer):
            getter = getattr(field.parent, getattr(field, "method_name", ""), None)
            for method in filter(None, [field.to_representation, getter]):
                if "context" in getattr(getattr(method, "__code__", None), "co_names", ()) and (
                    getattr(field, "use_url", True)  # A file field that shows only its name.
                ):
                    raise ImproperlyConfigured(
                        f"{self._name}.{field.field_name or 'to_representation'} reads the "
                        "serializer's context, but one cached payload is shared by every request."
                    )

    def load(self, pks: list[Any]) -> dict[Any, bytes]:
        """The bodies of those rows that exist, from the database that takes the writes."""
        with connections[self._database].execute_wrapper(self._only_watched_tables):
            rows = list(self._queryset.filter(pk__in=pks))
        with ExitStack() as stack:
            for connection in connections.all():
                stack.enter_context(connection.execute_wrapper(self._no_queries))
            return self.render(rows)

    def render(self, rows: Iterable[Model]) -> dict[Any, bytes]:
        represent, to_json = self._serializer.to_representation, JSONRenderer().render
        with timezone.override(None), translation.override(settings.LANGUAGE_CODE):
            return {row.pk: to_json(represent(row)) for row in rows}

    @property
    def _serializer(self) -> Any:
        # Building a serializer's fields costs more than the query, so each thread keeps one.
        if not hasattr(self._local, "serializer"):
            self._local.serializer = self._serializer_class(context=_NoContext(self._name))
        return self._local.serializer

    @property
    def _queryset(self) -> QuerySet[Any]:
        joins, prefetches = self._lookups
        rows = self.model._default_manager.using(self._database).order_by()
        rows = rows.select_related(*joins) if joins else rows
        # Left to itself, a prefetch asks the router, which may answer with a lagging replica.
        return rows.prefetch_related(
            *(Prefetch(path, manager.using(self._database)) for path, manager in prefetches.items())
        )

    @cached_property
    def _lookups(self) -> tuple[list[str], dict[str, Any]]:
        joins, prefetches = [], {}
        for path in self._related:
            steps, names, joinable = [], [], True
            for step, field in relations(self.model, path):
                steps.append(step)
                names.append(field.name)
                many = field.one_to_many or field.many_to_many
                if joinable := joinable and not many:
                    joins.append("__".join(names))
                else:
                    model = field.related_model
                    manager = model._default_manager if many else model._base_manager
                    prefetches["__".join(steps)] = manager
        return joins, prefetches

    @cached_property
    def _unwatched_tables(self) -> set[str]:
        known = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
        return known - {dependency.table for dependency in self.dependencies}

    def _only_watched_tables(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if unwatched := self._unwatched_tables.intersection(_TABLE.findall(sql)):
            self._refuse(unwatched)
        return execute(sql, *rest)

    def _no_queries(self, _execute: object, sql: str, *_: object) -> NoReturn:
        # Even on a watched table: we could not tell which of its rows the payload depends on.
        self._refuse(set(_TABLE.findall(sql)))

    def _refuse(self, tables: set[str]) -> NoReturn:
        raise ImproperlyConfigured(
            f"{self._name} reads {', '.join(sorted(tables)) or 'the database'} in a way that is "
            "not watched, so its cached payload would go stale. Name the relation in "
            "ModelCache(related=[...]), and use its rows as they are loaded: .all(), not .filter()."
        )
