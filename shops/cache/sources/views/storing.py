"""Responses in and out of entries, for the mixin and the decorator alike."""

import pickle
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, cast

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string
from django.utils.translation import get_language

from ...engine.entry import Entry
from ...errors import Unavailable
from ...reads.causes import Routine
from ...reads.read_set import ReadSet
from ...reads.recorder import recording
from ..declaration import Declaration
from ..wiring import wiring_of
from .responses import BYPASSED, Rendered, flags, unavailable_response

MAX_BYTES = 2**20
IN_A_TRANSACTION = Routine(
    "A transaction is open. In tests, use TransactionTestCase or transactional_db."
)

_CSRF_USED = "CSRF_COOKIE_NEEDS_UPDATE"


def from_entry(entry: Entry) -> HttpResponse:
    cls, status, headers, attributes, content = pickle.loads(cast(bytes, entry.body))
    response: HttpResponse = cls(content, status=status, headers=headers)
    vars(response).update(attributes)
    response.headers["Cache-Status"] = entry.cache_status
    return response


def read(
    declaration: Declaration, name: str, request: HttpRequest, respond: Callable[[ReadSet], Any]
) -> HttpResponse:
    """The cached response, or else the one that `respond` makes and renders."""
    own, database = [], declaration.using()

    def load(_: object, new_read_set: Callable[[], ReadSet]) -> Iterator[Any]:
        read_set, language = new_read_set(), get_language()
        used_csrf_before = request.META.pop(_CSRF_USED, False)
        try:
            with recording(read_set):
                own.append(response := respond(read_set))
            read_set.refuse(_why_not(request, response, language))
        finally:
            request.META[_CSRF_USED] = used_csrf_before or request.META.get(_CSRF_USED, False)
        yield None if read_set.cause else _as_bytes(response), read_set

    try:
        entry = declaration.remembered(name, database)
        entry = entry or declaration.read([name], database, load)[name]
    except Unavailable:
        return unavailable_response()
    if not own or entry.source == "stale":
        return from_entry(entry)
    own[0]["Cache-Status"] = entry.cache_status
    own[0].cache_cause = entry.cause or wiring_of(database).why_bypassed()
    return own[0]


def bypassed(declaration: Declaration, response: Any, cause: str) -> Any:
    declaration.note_cause(cause, database := declaration.using())
    if not isinstance(cause, Routine):  # Or the hit rate would leave these reads out.
        wiring_of(database).counters.count(declaration.label, "bypass", 1)
    if hasattr(response, "headers"):  # Django has its own error for a view that returns none.
        response["Cache-Status"], response.cache_cause = BYPASSED, cause
    return response


def rendered(request: HttpRequest, response: Any) -> Any:
    """Do now what Django does with a response that is not rendered yet, so that it is recorded."""
    if callable(getattr(response, "render", None)):
        for each in (middleware := _template_middleware(*settings.MIDDLEWARE)):
            response = each.process_template_response(request, response)
        response = response.render()
        if middleware:
            response.render = None  # Or Django would run them again.
    return response


@cache
def _template_middleware(*paths: str) -> list[Any]:
    """Instances of our own, since Django does not hand out its handler's."""
    found = []
    for factory in map(import_string, reversed(paths)):
        if hasattr(factory, "process_template_response"):
            try:
                found.append(factory(lambda request: None))
            except MiddlewareNotUsed:
                continue
    return found


def _why_not(request: Any, response: Any, language: str | None) -> str:
    if not isinstance(response, HttpResponse):
        return Routine("It streams its response.")
    if response.status_code not in (200, 404):
        return Routine(f"Its status is {response.status_code}.")
    if "no-store" in response.get("Cache-Control", "").lower():
        return Routine("It says no-store.")
    messages = getattr(request, "_messages", None)
    problems = {
        "sets a cookie": response.cookies or response.has_header("Set-Cookie"),
        "changes the session": getattr(getattr(request, "session", None), "modified", False),
        "shows or adds messages": messages is not None and (messages.used or messages.added_new),
        "uses the CSRF token": request.META.get(_CSRF_USED),
        "uses a CSP nonce": getattr(request, "_csp_nonce", None),
        "changes the language": get_language() != language,
        "is over 1 MB": len(response.content) > MAX_BYTES,
    }
    cure = "Cache its queries with @cached instead."
    return next((f"It {problem}. {cure}" for problem, found in problems.items() if found), "")


def _as_bytes(response: HttpResponse) -> bytes:
    if response.status_code == 200:
        response.headers.setdefault("ETag", Entry.etag_of(response.content))
    cls: Any = Rendered
    if hasattr(response, "accepted_renderer"):
        from .rendered_json import RenderedJson  # DRF is optional.

        cls = RenderedJson if RenderedJson.can_stand_for(response) else cls
    return pickle.dumps(
        (cls, response.status_code, dict(response.headers), flags(response), response.content)
    )
