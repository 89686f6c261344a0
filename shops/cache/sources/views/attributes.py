"""Attributes that the project's own code puts on a request or a view.

An entry notes those that its handler read, and is only for callers whose values are the same.
It also keeps those that its handler set, and a hit sets them again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from django.db.models import Model, QuerySet
from django.utils.functional import LazyObject, SimpleLazyObject
from django.views import View

from ...reads.read_set import ReadSet
from . import pickling


class Holders(NamedTuple):
    request: Any
    view: Any = SimpleNamespace()
    drf_request: Any = SimpleNamespace()


Names = tuple[frozenset[str], ...]  # For each holder.
Values = dict[tuple[int, str], Any]  # By the holder's place, and the attribute's name.

# Django's and DRF's own. The entry's name covers them, or watch.py does.
_STOCK = Holders(
    {
        *("COOKIES", "GET", "META", "auser", "auth", "environ", "headers", "method", "path"),
        *("path_info", "resolver_match", "scope", "session", "urlconf", "user", "csp_nonce"),
        *("accepted_types", "accepted_types_by_precedence", "_csp_nonce", "_current_scheme_host"),
        *("_body", "_encoding", "_files", "_messages", "_post", "_read_started", "_stream"),
    },
    {
        *("action", "action_map", "args", "format_kwarg", "headers", "kwargs", "request"),
        *("_negotiator", *View.http_method_names),
    },
    {
        *("accepted_media_type", "accepted_renderer", "authenticators", "method", "negotiator"),
        *("parser_context", "parsers", "version", "versioning_scheme", "_auth", "_authenticator"),
        *("_content_type", "_data", "_files", "_full_data", "_request", "_stream", "_user"),
    },
)
_DRF_CALLER = {"user", "auth", "successful_authenticator", "_user", "_auth"}
_SELDOM_READ = {"_paginator", "object", "object_list"}  # Stock views leave these, full of rows.
_FILL_AS_USED = (LazyObject, Model, QuerySet)


def label(place: int, name: str) -> str:
    return f"{'self' if place == 1 else 'request'}.{name}"


def fingerprints(names: Names, holders: Holders) -> Values:
    """Of those of these attributes that are set."""
    found = {}
    for place, holder in enumerate(holders):
        for name in names[place].intersection(vars(holder)):
            found[place, name] = pickling.fingerprint(vars(holder)[name], holders)
    return found


def set_again(left: Values, holders: Holders) -> None:
    for (place, name), pickled in left.items():
        load = partial(pickling.loads, pickled, holders)
        is_lazy = name in _SELDOM_READ and len(pickled) > 100  # So never None, or a plain number.
        vars(holders[place])[name] = SimpleLazyObject(load) if is_lazy else load()


class Attributes:
    """Those that one run of a handler uses."""

    def __init__(self, holders: Holders, read_set: ReadSet, *, view_is_read_later: bool) -> None:
        self.holders, self.read_set = holders, read_set
        self.found: Values = {}  # Fingerprints, from before the handler could change anything.
        self._read: tuple[set[str], ...] = set(), set(), set()
        self._set: set[tuple[int, str]] = set()
        self._places_read_later = range(len(holders) if view_is_read_later else 1)

    @property
    def names(self) -> Names:
        """With those that were not set, since they may be for another caller."""
        return tuple(map(frozenset, self._read))

    @contextmanager
    def watching(self, note_caller: Callable[[str], None]) -> Iterator[None]:
        """Python tells only an object's class of its use, so each has a subclass meanwhile."""
        real = [each for each in enumerate(self.holders) if type(each[1]) is not SimpleNamespace]
        for place, holder in real:
            vars(holder)["_note_use"] = partial(self._note, place, vars(holder), note_caller)
            holder.__class__ = _watching_class(holder.__class__)
        try:
            yield
        finally:
            for _, holder in real:
                object.__setattr__(holder, "__class__", holder.__class__)
                del vars(holder)["_note_use"]

    def refuse_if_edited(self) -> None:
        """Earlier code may hold on to the very object, so a copy would not do."""
        for (place, name), before in list(self.found.items()):
            if place in self._places_read_later and (place, name) not in self._set:
                value = vars(self.holders[place]).get(name)
                is_compared = not issubclass(type(value), _FILL_AS_USED)
                if is_compared and pickling.fingerprint(value, self.holders) != before:
                    self._refuse("changes {} in place. Assign a new value instead.", place, name)

    def left(self) -> Values:
        """Pickles of what the handler has set, and later code may read."""
        self.refuse_if_edited()
        left = {}
        for place, name in self._set:
            holder = self.holders[place]
            if place in self._places_read_later:
                value = vars(holder).get(name)
                left[place, name] = name in vars(holder) and pickling.dumps(value, self.holders)
                if not left[place, name]:
                    self._refuse("sets {}, which a hit cannot. Use plain data.", place, name)
        return left

    def _note(
        self, place: int, own: dict[str, Any], note_caller: Any, used: Any, name: str, is_set: bool
    ) -> None:
        if is_set and used is not self.holders[place]:  # On a copy, only its reads matter.
            return
        if place == 2 and name in _DRF_CALLER:
            note_caller(label(place, name))
        elif is_set:
            is_own = name not in _STOCK[place] or name == "user"
            if is_own and not isinstance(getattr(type(self.holders[place]), name, None), property):
                self._set.add((place, name))
        elif not (name in self._read[place] or name in _STOCK[place] or (place, name) in self._set):
            self._read[place].add(name)
            if name in own:
                self.found[place, name] = pickling.fingerprint(own[name], self.holders)
                if not self.found[place, name] or type(own[name]) in (float, datetime):
                    problem = "reads {}, which is a time or cannot be compared. Use plain data."
                    self._refuse(problem, place, name)

    def _refuse(self, problem: str, place: int, name: str) -> None:
        self.read_set.refuse(f"It {problem.format(label(place, name))}")


class _Watching:
    @staticmethod
    def _note_use(*_: object) -> None:
        """For a new instance of this subclass, as copy.copy() makes."""

    def __init_subclass__(cls) -> None:
        """The project's own hooks must not hear of this subclass."""

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__":
            return type(self).__bases__[1]
        object.__getattribute__(self, "_note_use")(self, name, False)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        object.__getattribute__(self, "_note_use")(self, name, True)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        object.__getattribute__(self, "_note_use")(self, name, True)
        super().__delattr__(name)


@cache
def _watching_class(base: type) -> type:
    members = {name: getattr(base, name) for name in ("__module__", "__qualname__", "__doc__")}
    return type(base.__name__, (_Watching, base), members)
