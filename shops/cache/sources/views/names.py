"""The name of a request's entry: all about the request that its answer may depend on."""

from typing import Any

from django.db.models import Model
from django.http import HttpRequest

from ...digest import digest
from ...reads import recorder, trail
from ...reads.causes import Routine
from ..arguments import plain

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
NO_MIDDLEWARE = 'Put "shops.cache.middleware.RecordReads" first in MIDDLEWARE.'
TOO_MUCH_READ = (
    f"Before its handler, the request reads over {trail.MAX_ROWS:,} rows, or values that cannot "
    "be compared. Read less there."
)

# get_host() heeds only some of these, but a handler may read any.
HOST_AND_PORT = ("HTTP_HOST", "HTTP_X_FORWARDED_HOST", "HTTP_X_FORWARDED_PORT", "SERVER_PORT")
ABOUT_THE_CALLER = ("HTTP_", "CONTENT_TYPE", "REMOTE_ADDR", "REMOTE_USER", "SSL_CLIENT_")
_LEFT_OUT = CONDITIONS | REQUEST_IDS


class Uncached(Exception):
    """This request is to be answered without the cache. Its one argument is the cause."""


def name_of(request: HttpRequest, *more: object, shared: bool) -> str:
    so_far, meta = trail.current.get(), request.META
    if so_far is None:
        raise Uncached(NO_MIDDLEWARE)
    if recorder.current.get():
        raise Uncached(Routine("It is part of another cached answer."))
    if meta.get("CONTENT_LENGTH") not in (None, "", "0", 0) or "HTTP_TRANSFER_ENCODING" in meta:
        raise Uncached(Routine("The request has a body."))
    if getattr(getattr(request, "_messages", None), "added_new", False):
        raise Uncached(Routine("A message is waiting."))
    host = meta.get("HTTP_HOST") or meta.get("SERVER_NAME")
    url = request.scheme, host, request.path, meta.get("QUERY_STRING", "")
    caller = None if shared else (_caller(request), so_far.about_caller)
    reads = repr((so_far.reads, caller))
    if so_far.rows_left < 0 or "<memory at 0x" in reads:  # psycopg2's binary columns.
        raise Uncached(TOO_MUCH_READ)
    # The caller's Content-Type sets the encoding, by which the query string is read.
    reading = request.encoding, getattr(request, "urlconf", None), *map(meta.get, HOST_AND_PORT)
    return digest(request.method, url, reading, reads, more)


def described(value: Any) -> object:
    """One of a view's arguments. The URL and the rows read so far say the rest."""
    if isinstance(value, Model):
        return value._meta.label, str(value.pk)
    if isinstance(value, dict):
        return [(key, described(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return list(map(described, value))
    try:
        return plain(value)
    except TypeError:
        return getattr(value, "__qualname__", type(value).__qualname__)


def _caller(request: HttpRequest) -> object:
    """Asking for the session and the user loads them, which adds the user's row to the trail."""
    session = list(request.session.items()) if hasattr(request, "session") else None
    user = getattr(request, "user", None)
    if isinstance(user, Model):  # Its values too, since a test may have forced this user.
        known = vars(user)
        who: object = [known.get(field.attname) for field in user._meta.concrete_fields]
    else:
        who = str(getattr(user, "pk", None))
    headers = sorted(
        (key, value)
        for key, value in request.META.items()
        if key.startswith(ABOUT_THE_CALLER) and key not in _LEFT_OUT
    )
    return headers, session, user.__class__.__qualname__, who
