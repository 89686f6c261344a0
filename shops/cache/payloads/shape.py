"""A fingerprint of all that decides a payload's form, so that each deploy sees its own."""

from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import product
from re import Pattern
from types import CodeType, FunctionType, ModuleType
from typing import Any

import rest_framework
from django.conf import settings
from django.db import connections
from django.utils import translation
from django.utils.functional import Promise
from rest_framework.fields import Field

from ..digest import digest
from .fields import LIBRARIES, own_classes, package_of

_PLAIN = str | bytes | int | float | Decimal | date | time | timedelta | Enum | Pattern | None
_WRAPPED = ("__wrapped__", "fget", "real_func", "func")  # By a decorator or a property.


def shape_of(fields: list[Any], models: list[Any], database: str, *more: object) -> str:
    server = connections[database].settings_dict
    address = [server[key] for key in ("HOST", "PORT", "USER")]
    # These can choose another schema, server or role.
    address += map(server["OPTIONS"].get, ("options", "service", "assume_role"))
    formats = {
        key: value
        for key, value in getattr(settings, "REST_FRAMEWORK", {}).items()
        if key.endswith(("_FORMAT", "_JSON", "_TO_STRING", "_USE_URL"))
    }
    site = settings.TIME_ZONE, settings.USE_TZ, settings.LANGUAGE_CODE, settings.MEDIA_URL
    tables = [
        (model, type(model._default_manager), repr(model._meta.ordering), _columns(model))
        for model in models
    ]
    shown = [(field.field_name, field) for field in fields]
    code: list[Any] = []
    with translation.override(settings.LANGUAGE_CODE):
        parts = [shown, tables, formats, site, address, rest_framework.VERSION, more]
        described = _describe(parts, code)
        # `code` grows as it is read, until it holds all that its members refer to.
        bodies = sorted(repr(_describe(_contents(each), code)) for each in code)
    return digest(described, bodies)


def _columns(model: Any) -> list[object]:
    return [field.deconstruct() for field in model._meta.fields]


def _describe(value: Any, code: list[Any]) -> object:
    """The same in every process that runs the same code: no addresses, no set order.

    A class or a function is only named, and added to `code`.
    """
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, Promise):
        return str(value)
    if isinstance(value, list | tuple):
        return [_describe(item, code) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(item, code)) for item in value)
    if isinstance(value, dict):
        return _describe(list(value.items()), code)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _describe(value.co_consts, code)
    if isinstance(value, Field):
        return _describe([type(value), vars(value)["_args"], vars(value)["_kwargs"]], code)
    if isinstance(value, type | FunctionType):
        if value not in code:
            code.append(value)
        return value.__qualname__
    return type(value).__name__, _describe(_wrapped(value), code)


def _wrapped(value: Any) -> list[object]:
    if isinstance(value, property | staticmethod | classmethod):
        return [getattr(value, name, None) for name in _WRAPPED]
    # Not getattr, which would wake a lazy object.
    return [getattr(value, "__dict__", {}).get(name) for name in _WRAPPED]


def _contents(value: type | FunctionType) -> list[object]:
    if isinstance(value, type):
        return [
            (cls.__qualname__, name, member)
            for cls in own_classes(value)
            for name, member in sorted(vars(cls).items())
            if isinstance(member, FunctionType) or not name.startswith("__")
        ]
    if package_of(value) in LIBRARIES:
        return []
    body = [value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__]
    return [*body, _wrapped(value), *_globals_used(value, value.__code__)]


def _globals_used(function: FunctionType, code: CodeType) -> Iterator[object]:
    """The constants and serializers that it names, and its own package's functions and classes."""
    package, scopes = package_of(function), [function.__globals__]
    for value in map(function.__globals__.get, code.co_names):
        if type(value) is ModuleType and value.__name__.partition(".")[0] == package:
            scopes.append(vars(value))  # As in `prices.with_tax(...)`.
    for scope, name in product(scopes, code.co_names):
        if callable(value := scope.get(name)):
            if package_of(value) == package or (isinstance(value, type) and Field in value.__mro__):
                yield value
        elif name.isupper():
            yield value
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_used(function, inner)
