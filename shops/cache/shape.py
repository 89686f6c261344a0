"""A fingerprint of all that decides a payload's form, so that each deploy sees its own."""

from collections.abc import Iterator
from types import CodeType
from typing import Any

from django.conf import settings
from django.db import connections
from rest_framework.fields import Field

from .client import digest

_LIBRARIES = ("builtins", "django.", "rest_framework.", "typing")


def shape_of(serializer: Field, models: list[type], database: str, *more: object) -> str:  # type: ignore[type-arg]
    address = [connections[database].settings_dict[key] for key in ("HOST", "PORT", "USER")]
    formats = {
        key: value
        for key, value in getattr(settings, "REST_FRAMEWORK", {}).items()
        if key.endswith(("_FORMAT", "_JSON", "_TO_STRING", "_USE_URL"))
    }
    fields = [(each.field_name, type(each), each._kwargs) for each in all_fields(serializer)]
    site = settings.TIME_ZONE, settings.USE_TZ, settings.LANGUAGE_CODE, settings.MEDIA_URL
    return digest(_describe([fields, models, formats, site, address, more]))


def all_fields(field: Any) -> Iterator[Any]:
    """This field, and every one within it that shows in the payload."""
    yield field
    children = [getattr(field, "child", None), getattr(field, "child_relation", None)]
    for child in [*children, *getattr(field, "fields", {}).values()]:
        if child is not None and not child.write_only:
            yield from all_fields(child)


def _describe(value: Any, *, inside_class: bool = False) -> object:
    """The same in every process that runs the same code: no addresses, no set order."""

    def each(values: Any) -> list[object]:
        return [_describe(item, inside_class=inside_class) for item in values]

    if isinstance(value, str | bytes | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return each(value)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, each(value)))
    if isinstance(value, dict):
        return each(value.items())
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, each(value.co_consts)
    if isinstance(value, type) and not inside_class:
        own = [cls for cls in value.__mro__ if not cls.__module__.startswith(_LIBRARIES)]
        members = [
            (name, _describe(member, inside_class=True))
            for cls in own
            for name, member in sorted(vars(cls).items())
            if name == "__str__" or not name.startswith("__")
        ]
        return value.__qualname__, members
    if type(value).__name__ in {"function", "property", "cached_property", "staticmethod"}:
        for attribute in ("__wrapped__", "__code__", "fget", "real_func", "func"):
            if hasattr(value, attribute):
                return _describe(getattr(value, attribute), inside_class=True)
    return type(value).__name__
