"""The name of a request's entry: all about the request that its answer may depend on."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

from django.http import HttpRequest, QueryDict
from django.urls import get_script_prefix

from ...digest import digest
from ...reads import recorder, trail
from ...reads.causes import Routine
from ..arguments import plain
from .identity import facts
from .pickling import fingerprint

CONDITIONS = frozenset(
    f"HTTP_IF_{name}" for name in ("MATCH", "MODIFIED_SINCE", "NONE_MATCH", "UNMODIFIED_SINCE")
)
# They differ on every request, so they are not in a key, and a handler may not read them.
REQUEST_IDS = frozenset(
    f"HTTP_{name}"
    for name in (
        *("CF_RAY", "SENTRY_TRACE", "TRACEPARENT", "TRACESTATE", "X_AMZN_TRACE_ID"),
        *("X_CLOUD_TRACE_CONTEXT", "X_CORRELATION_ID", "X_REQUEST_ID", "X_REQUEST_START"),
    )
)
NO_MIDDLEWARE = f'Put "{trail.MIDDLEWARE}" first in MIDDLEWARE.'
TOO_MUCH_READ = (
    f"Before its handler, the request reads over {trail.MAX_ROWS:,} rows, or values that cannot "
    "be compared. Read less there."
)

# get_host() heeds only some of these, but a handler may read any.
HOST_AND_PORT = ("HTTP_HOST", "HTTP_X_FORWARDED_HOST", "HTTP_X_FORWARDED_PORT", "SERVER_PORT")
ABOUT_THE_CALLER = ("HTTP_", "CONTENT_TYPE", "REMOTE_ADDR", "REMOTE_USER", "SSL_CLIENT_")
_LEFT_OUT = CONDITIONS | REQUEST_IDS

_digest = lru_cache(maxsize=1024)(digest)
_parsed = lru_cache(maxsize=256)(QueryDict)


class Uncached(Exception):
    """This request is to be answered without the cache. Its one argument is the cause."""


def name_of(request: HttpRequest, arguments: Any, *more: Hashable, shared: bool) -> str:
    so_far, meta = trail.current.get(), request.META
    if so_far is None:
        raise Uncached(NO_MIDDLEWARE)
    if recorder.current.get():
        raise Uncached(Routine("It is part of another cached answer."))
    if meta.get("CONTENT_LENGTH") not in (None, "", "0", 0) or "HTTP_TRANSFER_ENCODING" in meta:
        raise Uncached(Routine("The request has a body."))
    if getattr(getattr(request, "_messages", None), "added_new", False):
        raise Uncached(Routine("A message is waiting."))
    host, query = meta.get("HTTP_HOST") or meta.get("SERVER_NAME"), meta.get("QUERY_STRING", "")
    # The caller's Content-Type sets the encoding, by which the query string is read.
    url = request.method, request.scheme, host, request.path, query, request.encoding
    routing = getattr(request, "urlconf", None), get_script_prefix(), *map(meta.get, HOST_AND_PORT)
    parameters = vars(request).get("GET")  # Earlier code may have edited them.
    if parameters is not None and parameters == _parsed(query, False, request.encoding):
        parameters = None
    caller = None if shared else (_caller(request), so_far.about_caller)
    rest = ""
    if so_far.reads or caller or parameters is not None or any(arguments):
        rest = repr((so_far.reads, caller, parameters, _described(arguments, request)))
    if so_far.rows_left < 0 or "<memory at 0x" in rest:  # psycopg2's binary columns.
        raise Uncached(TOO_MUCH_READ)
    usual = _digest(url, routing, more)
    return digest(usual, rest) if rest else usual


def described(value: Any, other: Callable[[Any], object]) -> object:
    """Arguments. `other` describes those that are not plain."""
    if isinstance(value, dict):
        return [(key, described(each, other)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [described(each, other) for each in value]
    try:
        return plain(value)
    except TypeError:
        return other(value)


def _described(arguments: Any, request: HttpRequest) -> object:
    def other(value: object) -> str:
        if found := fingerprint(value, [request]):
            return found
        raise Uncached("One of its arguments cannot be compared. Pass plain data.")

    return described(arguments, other)


def _caller(request: HttpRequest) -> object:
    """Asking for the session and the user loads them, which adds the user's row to the trail."""
    session = list(request.session.items()) if hasattr(request, "session") else None
    user = getattr(request, "user", None)
    who = str(getattr(user, "pk", None)), facts(user), facts(getattr(request, "auth", None))
    headers = sorted(
        (key, value)
        for key, value in request.META.items()
        if key.startswith(ABOUT_THE_CALLER) and key not in _LEFT_OUT
    )
    return headers, request.COOKIES, session, who  # Middleware may have added a cookie.
