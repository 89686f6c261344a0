"""Tells the load under way, if there is one, of each statement and each read of Django's cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

from django.conf import settings
from django.core.cache.backends.dummy import DummyCache
from django.utils.module_loading import import_string

from ..changes.cursors import ReplayCursor
from ..changes.hook import sql_text
from . import causes
from .read_set import ReadSet

# A context variable follows the load into sync_to_async, and into the tasks that it starts.
current: ContextVar[ReadSet | None] = ContextVar("read_set", default=None)

_CACHE_READS = ("get", "get_many", "has_key", "incr", "decr", "add")


@contextmanager
def recording(read_set: ReadSet | None) -> Iterator[None]:
    token = current.set(read_set)
    try:
        yield
    finally:
        current.reset(token)


def record(execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
    """The execute wrapper."""
    if (read_set := current.get()) is None:
        return execute(sql, params, many, context)
    try:
        result = execute(sql, params, many, context)
    except Exception:
        read_set.refuse(causes.FAILED_QUERY)
        raise
    cursor = context["cursor"]
    driver = cursor.cursor

    def rows() -> list[Any]:
        with context["connection"].wrap_database_errors:
            return ReplayCursor.inside(cursor).read_ahead()

    if many:
        read_set.refuse(causes.NOT_A_READ)
    else:
        read_set.add_statement(context["connection"].alias, sql_text(sql), params, rows)
    return cursor.cursor if result is driver else result


def install(connection: Any) -> None:
    if record not in connection.execute_wrappers:
        # execute_wrapper() removes the last wrapper on exit, so ours goes first.
        connection.execute_wrappers.insert(0, record)


def watch_django_caches() -> None:
    """Django sends no signal for a read of its cache, so the backends' methods are wrapped."""
    for params in settings.CACHES.values():
        backend = import_string(params["BACKEND"])
        for name in _CACHE_READS if backend is not DummyCache else ():
            if not hasattr(method := getattr(backend, name), "is_recorded"):
                setattr(backend, name, _recorded(method))


def _recorded(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if read_set := current.get():
            read_set.reads_django_cache = True
        return method(*args, **kwargs)

    wrapper.is_recorded = True  # type: ignore[attr-defined]
    return wrapper
