"""One query loads many rows, but each entry should depend on its own rows alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from django.db import connections
from django.db.models import ForeignKey, ManyToOneRel, Model

from ...changes.watched import is_content_type, table_name
from ...reads.read_set import KeyValues, ReadSet

Key = tuple[str, str, str]  # A table, a column and a value.
Held = Iterable[tuple[type[Model], dict[str, Any]]]  # Each instance's model and field values.


def present(instances: Iterable[Model]) -> Held:
    """A copy, because rendering may change the instances."""
    return [(type(instance), vars(instance).copy()) for instance in instances]


def absent(model: type[Model], pk: Any) -> Held:
    """A row that is missing holds only its id."""
    return [
        (model, {each._meta.pk.attname: pk for each in (model, *model._meta.get_parent_list())})
    ]


def split(whole: ReadSet, held: list[Held], shared_values: set[str]) -> list[ReadSet]:
    """A read set for each group of instances. A key that no group holds belongs to all of them."""
    keys = [{key for each in group for key in _keys(*each, whole)} for group in held]
    claimed = {key for own in keys for key in own if key[2] not in shared_values}
    shared = {(*place, v) for place, values in whole.rows.items() for v in values} - claimed
    parts = []
    for own in keys:
        rows: KeyValues = defaultdict(set)
        for table, column, value in own | shared:
            rows[table, column].add(value)
        parts.append(replace(whole, rows=rows))
    return parts


def _keys(model: type[Model], fields: dict[str, Any], whole: ReadSet) -> Iterator[Key]:
    for place, field in _places(model):
        if values := whole.rows.get(place):
            value = fields.get(field.attname)
            if type(value) is not int and value is not None:
                value = field.get_db_prep_value(value, connections[whole.database])
            if value is not None and (text := str(value)) in values:
                yield *place, text


@cache
def _places(model: type[Model]) -> list[tuple[tuple[str, str], Any]]:
    """Each column, in any table, that a field of this model fills or is compared with."""
    pairs: list[tuple[Any, Any]] = [(field, field) for field in model._meta.concrete_fields]
    for relation in model._meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignKey):
            pairs.append((relation, relation.target_field))
        elif isinstance(relation, ManyToOneRel):
            pairs.append((relation.field.target_field, relation.field))
        elif object_id := getattr(relation, "object_id_field_name", None):  # A generic relation.
            pairs.append((model._meta.pk, relation.related_model._meta.get_field(object_id)))  # type: ignore[union-attr]
    return [
        ((table_name(other.model), other.column.lower()), own)
        for own, other in pairs
        # A generic relation's query names one content type for every row of the batch.
        if not is_content_type(other)
    ]
