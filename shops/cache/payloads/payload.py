"""From rows to JSON bytes, refusing whatever could go stale unseen or differ between callers."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from typing import Any, NoReturn

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.models import Manager, Model, Prefetch, QuerySet, prefetch_related_objects
from django.utils import timezone, translation
from rest_framework.renderers import JSONRenderer

from ..database.prepared import ByPrimaryKey
from ..entry import Entry
from .dependencies import dependencies_of, relations
from .fields import all_fields, embedded_paths, reads_the_request, runs_own_code
from .ids import Ids
from .shape import shape_of

# Not a column or a function, as in EXTRACT(YEAR FROM "book"."published").
_TABLE = re.compile(r'\b(?:FROM|JOIN)\s+("[^"]+"|\w++)(?![.(])', re.I)
_SHARED = "but one cached payload is shared by every request"


class _NoContext:
    def __init__(self, serializer_name: str) -> None:
        self._serializer_name = serializer_name

    def _refuse(self, *_: object) -> NoReturn:
        raise ImproperlyConfigured(f"{self._serializer_name} uses its context, {_SHARED}.")

    __getitem__ = __setitem__ = __contains__ = __len__ = _refuse
    copy = get = items = keys = pop = setdefault = update = _refuse


class Payload:
    def __init__(
        self, serializer_class: Any, related: Collection[str], version: object, database: str
    ) -> None:
        self.model: type[Model] = serializer_class.Meta.model
        self.ids = Ids(self.model)
        self._serializer_class, self._name = serializer_class, serializer_class.__name__
        self._version, self._database = version, database
        serializer = self._new_serializer()
        self._fields = list(all_fields(serializer))
        # Building a serializer costs more than the query, and stock fields keep no state.
        self._shared = None if any(map(runs_own_code, self._fields)) else serializer
        self._related = sorted({*related, *embedded_paths(serializer, self.model)})
        self.dependencies = dependencies_of(self.model, self._related)
        self._watched_tables = Counter(each.table for each in self.dependencies)
        self._plan_queries()

    def shape(self) -> str:
        models = [dependency.model for dependency in self.dependencies]
        return shape_of(self._fields, models, self._database, self._related, self._version)

    def check(self) -> None:
        """Refuse at start-up a payload that can be seen to depend on the request."""
        for field in filter(reads_the_request, self._fields):
            raise ImproperlyConfigured(
                f"{self._name}.{field.field_name or 'to_representation'} reads the request, "
                f"{_SHARED}. For a link or a file, give an id, a name or a relative URL."
            )

    def entries(self, names: list[str]) -> list[Entry]:
        """These rows as this thread's connection sees them now."""
        pks = list(map(self.ids.pk, names))
        bodies = self.load(pks)
        return [Entry.build(name, bodies.get(pk)) for name, pk in zip(names, pks, strict=True)]

    def load(self, pks: list[Any]) -> dict[Any, bytes]:
        """The bodies of those rows that exist, from the database that takes the writes."""
        if self._unwatched_joins:
            self._refuse(self._unwatched_joins)
        with timezone.override(None), translation.override(settings.LANGUAGE_CODE):
            rows, to_json = self._query(pks), JSONRenderer().render
            with self._no_queries():
                return {row.pk: to_json(self._represent(row)) for row in rows}

    def _query(self, pks: list[Any]) -> list[Model]:
        with connections[self._database].execute_wrapper(self._only_watched_tables):
            if len(pks) == 1 and self._prepared:
                rows = self._prepared(pks[0])
            else:
                rows = list(self._joined_rows().filter(pk__in=pks))
            self._prefetch(rows)
        return rows

    def _represent(self, row: Model) -> Any:
        if self._shared is None:
            return self._new_serializer(row).data
        return self._shared.to_representation(row)

    def _new_serializer(self, row: Model | None = None) -> Any:
        return self._serializer_class(row, context=_NoContext(self._name))

    def _plan_queries(self) -> None:
        """Find each step's manager, and which steps can be joined to the first query."""
        self._managers: dict[str, Any] = {}
        self._joins: dict[str, str] = {}
        for path in self._related:
            steps, names, joinable = [], [], True
            for step, field in relations(self.model, path):
                steps.append(step)
                names.append(field.name)
                many, model = field.one_to_many or field.many_to_many, field.related_model
                lookup = "__".join(steps)
                self._managers[lookup] = model._default_manager if many else model._base_manager
                # A join would drop the row if its key pointed nowhere.
                constrained = getattr(field, "db_constraint", True) and field.model._meta.managed
                if joinable := joinable and not many and constrained:
                    self._joins[lookup] = "__".join(names)

    def _rows(self, manager: Any) -> QuerySet[Any]:
        # Left to itself, a query asks the router, which may answer with a lagging replica.
        rows = manager.using(self._database)
        if rows.query.select_related or rows._prefetch_related_lookups:  # Perhaps not watched.
            rows = rows.select_related(None).prefetch_related(None)
        return rows.defer(None)

    def _joined_rows(self) -> QuerySet[Any]:
        rows = self._rows(self.model._default_manager).order_by()
        return rows.select_related(*self._joins.values()) if self._joins else rows

    @cached_property
    def _prepared(self) -> ByPrimaryKey | None:
        """None for a manager or queryset with its own code, whose SQL may differ each time."""
        manager = self.model._default_manager
        stock = type(manager).get_queryset is Manager.get_queryset
        rows = self._joined_rows()
        return ByPrimaryKey(rows) if stock and type(rows) is QuerySet else None

    def _prefetch(self, rows: list[Model]) -> None:
        for lookup, manager in self._managers.items():
            if lookup not in self._joins:
                related = self._rows(manager)
                # Ties are broken, so that the same rows always have the same ETag.
                order = related.query.order_by or related.model._meta.ordering
                prefetch_related_objects(rows, Prefetch(lookup, related.order_by(*order, "pk")))

    @cached_property
    def _unwatched_joins(self) -> set[str]:
        """Tables that a manager reaches by a subquery, or by a key that is not watched."""
        keys = {key for each in self.dependencies for key in (each.field, each.joins)}
        root = self._rows(self.model._default_manager).order_by()
        tables = set()
        for rows in [root, *map(self._rows, self._managers.values())]:
            query: Any = rows.query.chain()
            query.get_compiler(self._database).pre_sql_setup()  # Adds the joins for ordering.
            joins = [join for alias, join in query.alias_map.items() if query.alias_refcount[alias]]
            for join in joins:
                key = join.join_type and getattr(join.join_field, "field", join.join_field)
                if key and key not in keys:
                    tables.add(join.table_name)
            tables.update(_tables(str(rows.query)) - Counter(join.table_name for join in joins))
        return tables

    def _only_watched_tables(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        # Counted: a manager may reach a watched table a second time, by a way that is not.
        if unwatched := _tables(sql) - self._watched_tables:
            self._refuse(unwatched)
        return execute(sql, *rest)

    @contextmanager
    def _no_queries(self) -> Iterator[None]:
        """Even on a watched table: we could not tell which of its rows the payload depends on."""
        attempts = []

        def refuse(_execute: object, sql: str, *_: object) -> NoReturn:
            attempts.append(sql)
            self._refuse(_tables(sql))

        with ExitStack() as stack:
            for connection in connections.all():
                stack.enter_context(connection.execute_wrapper(refuse))
            yield
        if attempts:  # The serializer swallowed the error, and made do with a wrong value.
            self._refuse(_tables(attempts[0]))

    def _refuse(self, tables: Iterable[str]) -> NoReturn:
        raise ImproperlyConfigured(
            f"{self._name} reads {', '.join(sorted(tables)) or 'the database'} in a way that is "
            "not watched, so its cached payload would go stale. Name the relation in "
            "ModelCache(related=[...]), and use its rows as they are loaded: .all(), not .filter()."
        )


@lru_cache(maxsize=64)
def _tables(sql: str) -> Counter[str]:
    return Counter(name.strip('"') for name in _TABLE.findall(sql))
