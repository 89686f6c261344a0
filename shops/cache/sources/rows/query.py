"""Loading rows with the relations that their payload follows."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db.models import Model, Prefetch, QuerySet, prefetch_related_objects

from ...reads.scopes import has_own_code
from .relations import is_to_many, models_along, relations


class Query:
    def __init__(self, model: type[Model], paths: Collection[str]) -> None:
        self.model = model
        self.steps: dict[str, Any] = {}  # Each lookup's last field. Shorter lookups come first.
        self._joins: dict[str, str] = {}  # Those that join the first query, as it spells them.
        for path in sorted(paths):
            attributes, names, joinable = [], [], True
            for step, field in relations(model, path):
                attributes.append(step)
                names.append(field.name)
                self.steps[lookup := "__".join(attributes)] = field
                # A join would drop the row if its key pointed nowhere, and asks no manager.
                constrained = getattr(field, "db_constraint", True) and field.model._meta.managed
                is_simple = not is_to_many(field) and _is_stock(_manager_of(field))
                if joinable := joinable and is_simple and constrained:
                    self._joins[lookup] = "__".join(names)
        self.models = {model, *(m for field in self.steps.values() for m in models_along(field))}
        self.most_statements = 1 + len(self.steps) - len(self._joins)
        self._managers = [model._default_manager, *map(_manager_of, self.steps.values())]

    def rows(self, pks: list[Any], database: str) -> list[Model]:
        # Left to itself, a query asks the router, which may answer with a lagging replica.
        found = self.model._default_manager.using(database).defer(None).order_by()
        if self._joins:
            found = found.select_related(*self._joins.values())
        rows = list(found.filter(pk=pks[0]) if len(pks) == 1 else found.filter(pk__in=pks))
        for lookup, field in self.steps.items():
            if lookup not in self._joins:
                related = _manager_of(field).using(database).defer(None)
                # Ties are broken, so that the same rows always have the same ETag.
                order = related.query.order_by or related.model._meta.ordering
                prefetch_related_objects(rows, Prefetch(lookup, related.order_by(*order, "pk")))
        return rows

    def filter_values(self, database: str) -> set[str] | None:
        """What the managers filter by, or None if one does more than filter its own table."""
        values: set[str] = set()
        for manager in self._managers:
            if _is_stock(manager):
                continue
            rows: Any = manager.using(database).order_by()
            query, own_classes = (
                rows.query,
                type(rows).__mro__[: type(rows).__mro__.index(QuerySet)],
            )
            overrides = {n for cls in own_classes for n, v in vars(cls).items() if callable(v)}
            additions = query.annotations or query.extra or rows._prefetch_related_lookups
            try:
                sql, params = query.get_compiler(database).as_sql()
            except EmptyResultSet:
                continue
            reads_more = " JOIN " in sql or sql.upper().count("SELECT") > 1
            if additions or reads_more or overrides.intersection(dir(QuerySet)):
                return None
            values.update(map(str, params))
        return values


def _manager_of(field: Any) -> Any:
    model = field.related_model
    return model._default_manager if is_to_many(field) else model._base_manager


def _is_stock(manager: Any) -> bool:
    return not has_own_code(manager) and manager._queryset_class is QuerySet
