"""A call's arguments as text that is the same for the same values, and only for them."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.functional import Promise

MAX_DEPTH = 20

_SIMPLE = frozenset({type(None), bool, int, float, str, bytes})
_PLAIN = Decimal | UUID | date | time | timedelta | PurePath | range


class Arguments:
    """For one function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._signature = function.__qualname__, inspect.signature(function)
        parameters = self._signature.parameters.values()
        by_position = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        self._count = len(parameters) if by_position else -1

    def values(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """One for each parameter, however it was passed."""
        if len(args) == self._count and not kwargs and _SIMPLE.issuperset(map(type, args)):
            return args
        given = self._signature.bind(*args, **kwargs)
        given.apply_defaults()
        return tuple(self._value(name, value) for name, value in given.arguments.items())

    def _value(self, name: str, value: Any) -> object:
        parameter = self._signature.parameters[name]
        try:
            if parameter.kind is parameter.VAR_KEYWORD:
                value = dict(sorted(value.items()))
            return plain(value)
        except TypeError as error:
            if value is parameter.default:
                return ("default",)
            raise TypeError(f"{self._name}() is cached, so {name} cannot be {error}") from None


def plain(value: Any, depth: int = 0) -> object:
    """A value whose repr tells this one from all others, or a TypeError that says what to pass."""
    kind = type(value)
    if kind in _SIMPLE:
        return value
    if depth > MAX_DEPTH:
        raise TypeError(f"nested over {MAX_DEPTH} deep. Pass something flatter.")
    name = f"{kind.__module__}.{kind.__qualname__}"
    if isinstance(value, Enum | _PLAIN):
        return name, repr(value), isinstance(value, datetime) and value.isoformat()
    if isinstance(value, str | Promise):  # A secret's own __str__ may hide its text.
        return name, str.__str__(value) if issubclass(kind, str) else str(value)
    if isinstance(value, type) and _global_name(value):
        return name, _global_name(value)
    if isinstance(value, list | tuple):
        return name, [plain(item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return name, sorted(repr(plain(item, depth + 1)) for item in value)
    if isinstance(value, dict):  # Its own items: a QueryDict's items() hides all but the last.
        return name, [plain(pair, depth + 1) for pair in dict.items(value)]
    if isinstance(value, Model):
        raise TypeError(
            f"a {value._meta.object_name}. Pass its primary key, and look it up inside."
        )
    if isinstance(value, QuerySet):
        raise TypeError("a queryset. Pass what to filter by, and build it inside.")
    if isinstance(getattr(value, "_request", value), HttpRequest):
        raise TypeError("a request. Pass what you need of it, such as request.user.pk.")
    raise TypeError(
        f"a {kind.__qualname__}. Pass numbers, strings, dates, UUIDs, decimals or enums, or "
        "lists, sets and dicts of them."
    )


def captured(function: Callable[..., Any]) -> list[object]:
    """What a function holds, since another process may declare its like in another order."""
    held = _held(inspect.unwrap(function))
    # What cannot be described might differ, so then no other process shares its entries.
    found = [_described(value) or os.urandom(16) for value in held]
    while hasattr(function, "__wrapped__"):  # Decorators hold their options, and much else.
        found += map(_described, _held(function))
        function = function.__wrapped__
    return found


def _held(function: Any) -> Iterator[object]:
    if inspect.ismethod(function):
        yield function.__self__
    if "<" in getattr(function, "__qualname__", ""):  # There may be many, with other defaults.
        yield from getattr(function, "__defaults__", None) or ()
        yield from (getattr(function, "__kwdefaults__", None) or {}).values()
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # Not assigned yet, as when the function calls itself.
            yield cell.cell_contents


def _described(value: object) -> object:
    try:
        return _global_name(value) or [plain(value)]
    except TypeError:
        return None


def _global_name(value: Any) -> str:
    """The name by which a class or function can be imported, if it has one."""
    if not (issubclass(type(value), type) or inspect.isfunction(value)):
        return ""
    found: Any = sys.modules.get(value.__module__)
    name = f"{value.__module__}:{value.__qualname__}"
    for part in value.__qualname__.split("."):
        found = getattr(found, part, None)
    return name if found is value else ""
