"""Which tables a payload is made from, and how a change in each leads back to cached rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import ForeignKey, Model

from ..digest import digest
from .ids import Ids, underlying


@dataclass(frozen=True)
class Dependency:
    """A table whose triggers record `field`, which equals `joins` in the parent's table."""

    model: type[Model]
    field: Any
    parent: "Dependency | None" = None
    joins: Any = None

    @property
    def table(self) -> str:
        return self.model._meta.db_table

    @cached_property
    def name(self) -> str:
        """The same in every deploy that has this dependency, and unknown to all others."""
        origin = (self.parent.name, self.joins.column) if self.parent else self.model._meta.label
        return digest(origin, self.table, self.field.column)

    @cached_property
    def queries(self) -> int:
        """How many queries `dependants` makes."""
        return self.parent.queries + (self.joins != self.parent.field) if self.parent else 0

    @cached_property
    def _ids(self) -> Ids:
        return Ids(self.model)

    def dependants(self, values: Collection[Any], database: str, limit: int) -> set[str] | None:
        """The names of the entries that embed these rows, or None if there are over `limit`."""
        if self.parent is None:
            return set(map(self._ids.name, values)) - {""}
        if self.joins != self.parent.field:
            rows = self.parent.model._base_manager.using(database).order_by()
            rows = rows.filter(**{f"{self.joins.attname}__in": values})
            values = list(rows.values_list(self.parent.field.attname, flat=True)[: limit + 1])
        return self.parent.dependants(values, database, limit) if len(values) <= limit else None

    def through(self, key: Any, *, forwards: bool) -> "Dependency":
        if forwards:
            return Dependency(key.target_field.model, key.target_field, self, key)
        return Dependency(key.model, key, self, key.target_field)

    def with_inherited_tables(self) -> Iterator["Dependency"]:
        yield self
        for link in self.model._meta.concrete_model._meta.parents.values():  # type: ignore[union-attr]
            if link:
                yield from self.through(link, forwards=True).with_inherited_tables()


def relations_of(model: type[Model]) -> dict[str, Any]:
    """By the attribute that follows each, such as "review_set"."""
    fields = (field for field in model._meta.get_fields() if field.is_relation)
    return {getattr(field, "accessor_name", field.name) or "": field for field in fields}


def relations(model: type[Model], path: str) -> Iterator[tuple[str, Any]]:
    """Each step of a path such as "review_set__author": the attribute's name, and its field."""
    for step in path.split("__"):
        choices = relations_of(model)
        if step not in choices:
            raise ImproperlyConfigured(
                f"{model._meta.label} has no relation {step!r} (in related={path!r}). "
                f"It has: {', '.join(choices) or 'none'}."
            )
        yield step, choices[step]
        model = choices[step].related_model


def dependencies_of(model: type[Model], related: Collection[str]) -> list[Dependency]:
    root = Dependency(model, model._meta.pk)
    found = list(root.with_inherited_tables())
    for path in related:
        current = root
        for step, field in relations(model, path):
            # One hop for a foreign key in either direction, two for a many-to-many.
            hops = getattr(field, "path_infos", [])
            keys = [hop.join_field if hop.direct else hop.join_field.field for hop in hops]
            if not keys or not all(isinstance(key, ForeignKey) for key in keys):
                raise ImproperlyConfigured(
                    f"{field.model._meta.label}.{step} cannot be watched: it is not a foreign key, "
                    "the reverse of one, or a many-to-many."
                )
            for hop, key in zip(hops, keys, strict=True):
                current = current.through(key, forwards=hop.direct)
                found += current.with_inherited_tables()
    for dependency in found:
        _refuse_if_converted(underlying(dependency.field))
    return list({each.name: each for each in found}.values())


def _refuse_if_converted(key: Any) -> None:
    if hasattr(key, "from_db_value"):
        raise ImproperlyConfigured(
            f"{key.model._meta.label}.{key.name} cannot be watched: it has from_db_value, so the "
            "key that a trigger records may not be the one that Python knows."
        )


# By database alias, then by name. Declarations add to it.
watched: dict[str, dict[str, Dependency]] = {}
