"""@cached."""

import inspect
import pickle
from collections.abc import Callable, Iterator
from functools import partial, update_wrapper
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

from asgiref.sync import iscoroutinefunction
from django import db

from ..changes import tags
from ..digest import digest
from ..reads.read_set import ReadSet
from ..reads.recorder import recording
from . import awaiting
from .arguments import Arguments, captured
from .declaration import Declaration
from .wiring import wiring_of

P = ParamSpec("P")
R = TypeVar("R", covariant=True)

MAX_BYTES = 8 * 2**20  # Much more would time out, and be taken for an outage of Redis.
TOO_LARGE = f"Its result is over {MAX_BYTES >> 20} MB when pickled. Cache it in parts."
UNPICKLABLE = "Its result cannot be pickled. Return plain data."


class Cached(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def invalidate(self, *args: P.args, **kwargs: P.kwargs) -> None: ...


@overload
def cached(function: Callable[P, R], /) -> Cached[P, R]: ...
@overload
def cached(
    *, lifetime_s: float | None = ..., version: str | int = ..., name: str = ..., using: str = ...
) -> Callable[[Callable[P, R]], Cached[P, R]]: ...
def cached(function: Any = None, /, **options: Any) -> Any:
    """Cache a plain or async function until a write could change its result.

    `lifetime_s` bounds the age of what the cache cannot see, such as the clock or another service.
    `version` retires old entries. `name` is what the cache page and the metrics call it, and
    `using` the database that it reads.
    """
    if function is None:
        return partial(cached, **options)
    if not inspect.isroutine(function) or isinstance(function, classmethod | staticmethod):
        raise TypeError(f"@cached goes straight on a function, with options by name: {function!r}.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__qualname__}() is a generator. Return a list to cache it.")
    source = _Function(function, **options)

    def call(*args: Any, **kwargs: Any) -> Any:
        return source.call(args, kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await source.call_async(args, kwargs)

    wrapper = cast(
        Any, update_wrapper(call_async if iscoroutinefunction(function) else call, function)
    )
    wrapper.invalidate = source.invalidate
    return wrapper


class _Function:
    def __init__(
        self,
        function: Any,
        *,
        lifetime_s: float | None = None,
        version: str | int = "",
        name: str = "",
        using: str = db.DEFAULT_DB_ALIAS,
    ) -> None:
        self._function, self._database, self._arguments = function, using, Arguments(function)
        module, own_name = function.__module__, function.__qualname__
        label, identity = name or f"{module}.{own_name}", (own_name, version, captured(function))
        self._declaration = Declaration(
            "function", label, module, *identity, using=lambda: using, lifetime_s=lifetime_s
        )

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = digest(self._arguments.values(args, kwargs))
        if self._declaration.is_bypassed(self._database):
            return self._function(*args, **kwargs)
        if entry := self._declaration.remembered(name, self._database):
            return pickle.loads(cast(bytes, entry.body))
        return self._read(name, partial(self._function, *args, **kwargs))

    async def call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, declaration = digest(self._arguments.values(args, kwargs)), self._declaration
        if entry := awaiting.remembered(declaration, name, self._database):
            return pickle.loads(cast(bytes, entry.body))
        run = partial(self._function, *args, **kwargs)
        return await awaiting.read(declaration, self._database, partial(self._read, name), run, run)

    def invalidate(self, *args: Any, **kwargs: Any) -> None:
        """Drop this call's entry in every language, tenant and process, and those that nest it."""
        name = digest(self._arguments.values(args, kwargs))
        wiring_of(self._database).writer.invalidate(self._own_tags(name)[:1])

    def _read(self, name: str, run: Callable[[], Any], tenant: str = "") -> Any:
        own = []

        def load(_: object, new_read_set: Callable[[], ReadSet]) -> Iterator[Any]:
            read_set = new_read_set()
            read_set.nested_tags.update(self._own_tags(name))
            with recording(read_set):  # Pickling a queryset runs it.
                own.append(run())
                body = _pickled(own[-1], read_set)
            yield body, read_set

        (entry,) = self._declaration.read([name + tenant], self._database, load).values()
        return own[-1] if entry.cause else pickle.loads(cast(bytes, entry.body))

    def _own_tags(self, name: str) -> list[str]:
        """The function counts as a table, with a row for each call."""
        table = f"function {self._declaration.label}"
        return [*tags.rows(table, "", [name]), tags.bulk(table)]


def _pickled(result: object, read_set: ReadSet) -> bytes | None:
    try:
        body = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        if len(body) > MAX_BYTES:
            read_set.refuse(TOO_LARGE)
        else:
            pickle.loads(body)  # Some objects, such as many exceptions, fail only on the way back.
            return body
    except db.Error:
        raise
    except Exception:
        read_set.refuse(UNPICKLABLE)
    return None
