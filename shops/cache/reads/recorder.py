"""Tells the load under way, or else the request, of each statement and read of Django's cache."""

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
from . import causes, trail
from .read_set import ReadSet

# A context variable follows the load into sync_to_async, and into the tasks that it starts.
current: ContextVar[ReadSet | None] = ContextVar("read_set", default=None)

_LOOK_UPS = ("get", "get_many", "has_key")
_CACHE_READS = (*_LOOK_UPS, "incr", "decr", "add")


@contextmanager
def recording(read_set: ReadSet | None) -> Iterator[None]:
    token = current.set(read_set)
    try:
        yield
    finally:
        current.reset(token)


def record(execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
    """The execute wrapper."""
    read_set, so_far = current.get(), trail.current.get()
    if read_set is None and (so_far is None or so_far.rows_left < 0):
        return execute(sql, params, many, context)
    try:
        result = execute(sql, params, many, context)
    except Exception:
        if read_set:
            read_set.refuse(causes.FAILED_QUERY)
        raise
    connection, cursor, text = context["connection"], context["cursor"], sql_text(sql)
    driver = cursor.cursor

    def rows(limit: int) -> list[Any]:
        with connection.wrap_database_errors:
            return ReplayCursor.inside(cursor).peek(limit)

    if read_set and many:
        read_set.refuse(causes.NOT_A_READ)
    elif read_set:
        read_set.add_statement(connection.alias, text, params, rows)
    # psycopg2's server-side cursors have a name, and no description until they are read.
    elif so_far and (cursor.description or getattr(driver, "name", None)):
        so_far.add_rows(text, rows(so_far.rows_left + 1))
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
                setattr(backend, name, _recorded(method, name in _LOOK_UPS))


def _recorded(method: Callable[..., Any], is_look_up: bool) -> Callable[..., Any]:
    @wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if read_set := current.get():
            read_set.reads_django_cache = True
        value = method(*args, **kwargs)
        if is_look_up and not read_set and (so_far := trail.current.get()):
            so_far.add_value(value)
        return value

    wrapper.is_recorded = True  # type: ignore[attr-defined]
    return wrapper
