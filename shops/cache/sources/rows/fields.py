"""What can be told of a serializer without running it."""

import sys
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from rest_framework.relations import HyperlinkedRelatedField, RelatedField
from rest_framework.serializers import FileField, Serializer, SerializerMethodField
from rest_framework.settings import api_settings

from .relations import relations_of

MAX_DEPTH = 30
LIBRARIES = {"django", "rest_framework", *sys.stdlib_module_names}
_RENDERING = {"__init__", "data", "fields", "get_attribute", "get_fields", "to_representation"}


def own_classes(cls: type) -> list[type]:
    """The class and its bases, without those of Python, Django and DRF."""
    return [each for each in cls.__mro__ if each.__module__.partition(".")[0] not in LIBRARIES]


def all_fields(field: Any, depth: int = 0) -> Iterator[Any]:
    """This field, and every one within it that shows in the payload."""
    if depth > MAX_DEPTH:
        raise ImproperlyConfigured(
            f"{type(field.root).__name__} nests without end, so its rows cannot be watched."
        )
    yield field
    children = [getattr(field, "child", None), getattr(field, "child_relation", None)]
    for child in [*children, *getattr(field, "fields", {}).values()]:
        if child is not None and not child.write_only:
            yield from all_fields(child, depth + 1)


def embedded_paths(serializer: Any, model: Any, prefix: str = "") -> Iterator[str]:
    """The relations that the fields' sources follow, such as "reviews__author"."""
    for field in serializer._readable_fields:
        path, current = prefix, model
        only_a_key = isinstance(field, RelatedField) and field.use_pk_only_optimization()
        for count, step in enumerate(field.source_attrs, 1):
            relation = current and relations_of(current).get(step)
            is_last = count == len(field.source_attrs)
            if not relation or (only_a_key and relation.concrete and is_last):
                break
            yield path + step
            path, current = f"{path}{step}__", relation.related_model
        else:
            if isinstance(nested := getattr(field, "child", field), Serializer):
                yield from embedded_paths(nested, current, path)


def runs_own_code(field: Any) -> bool:
    """Whether rendering this field runs the project's code, which may keep state."""
    return isinstance(field, SerializerMethodField) or any(
        _RENDERING & vars(cls).keys() for cls in own_classes(type(field))
    )


def reads_the_request(field: Any) -> bool:
    """Whether it is one of DRF's that do. Other reads of the context are refused as they happen."""
    render = type(field).to_representation
    if render is FileField.to_representation:
        return getattr(field, "use_url", api_settings.UPLOADED_FILES_USE_URL)
    return render is HyperlinkedRelatedField.to_representation
