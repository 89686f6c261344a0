"""The relations that a payload follows: their models, and the instances that a row holds."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model


def relations_of(model: type[Model]) -> dict[str, Any]:
    """By the attribute that follows each, such as "review_set"."""
    fields = (field for field in model._meta.get_fields() if field.is_relation)
    return {getattr(field, "accessor_name", field.name) or "": field for field in fields}


def relations(model: type[Model], path: str) -> Iterator[tuple[str, Any]]:
    """Each step of a path such as "review_set__author": the attribute's name, and its field.

    It ends before a generic foreign key, whose model only each row knows.
    """
    for step in path.split("__"):
        choices = relations_of(model)
        if step not in choices:
            raise ImproperlyConfigured(
                f"{model._meta.label} has no relation {step!r} (in related={path!r}). "
                f"It has: {', '.join(choices) or 'none'}."
            )
        if (model := choices[step].related_model) is None:
            return
        yield step, choices[step]


def models_along(field: Any) -> Iterator[type[Model]]:
    """The model that a relation leads to, and the one that it goes through."""
    yield field.related_model
    if field.many_to_many:
        yield getattr(field, "through", None) or field.remote_field.through


def is_to_many(field: Any) -> bool:
    return bool(field.one_to_many or field.many_to_many)


def instances_held(row: Model, steps: dict[str, Any]) -> Iterator[Model]:
    """The row, and all that was loaded with it. `steps` has each lookup's last field."""
    reached = {"": [row]}
    for lookup, field in steps.items():
        before, _, step = lookup.rpartition("__")
        values = [getattr(parent, step, None) for parent in reached[before]]
        if is_to_many(field):
            values = [each for manager in values for each in manager.all()]  # type: ignore[union-attr]
        reached[lookup] = [each for each in values if each is not None]
    return (instance for instances in reached.values() for instance in instances)
