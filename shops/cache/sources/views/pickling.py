"""Pickles what projects put on a request or a view, without running a query or a lazy object."""

import io
import os
import pickle
from collections.abc import Sequence
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from django import get_version
from django.db import DJANGO_VERSION_PICKLE_KEY
from django.db.models import QuerySet
from django.utils.functional import LazyObject

from ...digest import digest
from ..arguments import plain

_local_classes: WeakKeyDictionary[type, bytes] = WeakKeyDictionary()


def dumps(value: object, holders: Sequence[object]) -> bytes | None:
    """None if it cannot be pickled. Where it refers to a holder, `loads` puts its own."""
    return _Pickler(holders).bytes_of(value)


def loads(pickled: bytes, holders: Sequence[object]) -> Any:
    unpickler = _Unpickler(io.BytesIO(pickled))
    unpickler.holders = holders
    return unpickler.load()


def fingerprint(value: object, holders: Sequence[object]) -> str | None:
    """Differs between values that differ in any way. None if that cannot be told."""
    pickled = _Describer(holders).bytes_of(value)
    return digest(pickled) if pickled else None


class _Unpickler(pickle.Unpickler):
    holders: Sequence[object]

    def persistent_load(self, place: int) -> object:
        return self.holders[place]


class _Pickler(pickle.Pickler):
    def __init__(self, holders: Sequence[object]) -> None:
        self._file, self._places = io.BytesIO(), {id(each): n for n, each in enumerate(holders)}
        super().__init__(self._file)

    def bytes_of(self, value: object) -> bytes | None:
        try:
            self.dump(value)
        except Exception:
            return None
        return self._file.getvalue()

    def persistent_id(self, value: object) -> int | None:
        return self._places.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if issubclass(type(value), LazyObject):
            raise TypeError("Pickling would evaluate it.")
        if isinstance(value, QuerySet):  # Its own way is to fetch all its rows.
            return type(value), (), vars(value) | {DJANGO_VERSION_PICKLE_KEY: get_version()}
        return NotImplemented


class _Describer(_Pickler):
    """Nobody loads these pickles, so a tuple of its parts can stand for a value."""

    def reducer_override(self, value: Any) -> Any:
        if issubclass(type(value), LazyObject):
            return tuple, (vars(value),)
        if isinstance(value, FunctionType):
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            code = value.__module__, value.__qualname__, value.__code__.co_firstlineno
            return tuple, (code, held, value.__defaults__, value.__kwdefaults__)
        if isinstance(value, type):
            try:
                plain(value)
            except TypeError:  # It cannot be imported, so its name may be another's too.
                return tuple, (_local_classes.setdefault(value, os.urandom(16)),)
        elif "get_response" in getattr(value, "__dict__", ()):  # A middleware: it is everyone's.
            return tuple, (type(value),)
        return super().reducer_override(value)
