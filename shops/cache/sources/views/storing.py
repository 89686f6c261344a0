"""Responses in and out of entries, for the mixin and the decorator alike."""

import pickle
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from http.cookies import SimpleCookie
from typing import Any, cast

from asgiref.sync import async_to_sync, iscoroutinefunction
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from django.http.response import ResponseHeaders
from django.utils.module_loading import import_string
from django.utils.translation import get_language

from ...digest import digest
from ...engine.entry import Entry
from ...errors import Unavailable
from ...reads import recorder
from ...reads.causes import Routine
from ...reads.read_set import ReadSet
from ..declaration import Declaration
from ..wiring import wiring_of
from .attributes import Attributes, Holders, fingerprints, label, set_again
from .responses import BYPASSED, Rendered, flags, unavailable_response

MAX_BYTES = 2**20
IN_A_TRANSACTION = Routine(
    "A transaction is open. In tests, use TransactionTestCase or transactional_db."
)

_CSRF_USED = "CSRF_COOKIE_NEEDS_UPDATE"
_CURE = "Cache its queries with @cached instead."


def from_entry(entry: Entry, holders: Holders) -> HttpResponse | None:
    """None if its handler read attributes that are not the same for this request."""
    head, left, content = pickle.loads(cast(bytes, entry.body))
    sample, names, found = _unpacked(head, entry.cache_status)
    if fingerprints(names, holders) != found:
        return None
    if left:
        set_again(left, holders)
    response: HttpResponse = _copy(sample)
    response.headers, response.cookies = _copy(sample.headers), SimpleCookie()
    response.content = content
    return response


@lru_cache(maxsize=1024)
def _unpacked(head: bytes, cache_status: str) -> Any:
    """Kept, since checking a response's headers costs far more than copying them."""
    cls, status, headers, own, names, found = pickle.loads(head)
    sample = cls("", status=status)
    sample.headers = ResponseHeaders(headers | {"Cache-Status": cache_status})
    vars(sample).update(own)
    return sample, names, found


def _copy(sample: Any) -> Any:
    twin = object.__new__(type(sample))
    twin.__dict__ = own = vars(sample).copy()
    for name, value in own.items():
        if type(value) in (dict, list):
            own[name] = value.copy()
    return twin


def read(
    declaration: Declaration,
    name: str,
    holders: Holders,
    respond: Callable[[Attributes], Any],
    *,
    view_is_read_later: bool = True,
) -> HttpResponse:
    """The cached response, or else the one that `respond` makes and renders."""
    own, database, request, differing = [], declaration.using(), holders.request, ""

    def load(_: object, new_read_set: Callable[[], ReadSet]) -> Iterator[Any]:
        read_set, language = new_read_set(), get_language()
        attributes = Attributes(holders, read_set, view_is_read_later=view_is_read_later)
        used_csrf_before = request.META.pop(_CSRF_USED, False)
        try:
            with recorder.recording(read_set):
                own.append(response := respond(attributes))
            read_set.refuse(why_not(request, response))
        finally:
            request.META[_CSRF_USED] = used_csrf_before or request.META.get(_CSRF_USED, False)
        read_set.refuse("" if get_language() == language else f"It changes the language. {_CURE}")
        body = b"" if read_set.cause else _as_bytes(response, attributes)
        read_set.refuse(f"It is over 1 MB. {_CURE}" if len(body) > MAX_BYTES else "")
        yield None if read_set.cause else body, read_set

    while True:
        try:
            entry = declaration.remembered(name, database)
            entry = entry or declaration.read([name], database, load)[name]
        except Unavailable:
            return unavailable_response()
        if own and entry.source != "stale":
            own[0]["Cache-Status"] = entry.cache_status
            own[0].cache_cause = entry.cause or wiring_of(database).why_bypassed() or differing
            return own[0]
        if (response := from_entry(entry, holders)) is not None:
            return response
        # As with HTTP's Vary, that entry says what the name of ours must add.
        _, names, theirs = _unpacked(pickle.loads(cast(bytes, entry.body))[0], entry.cache_status)
        ours = fingerprints(names, holders).items()
        name, changed = digest(name, sorted(ours)), min(key for key, _ in ours ^ theirs.items())
        differing = f"It reads {label(*changed)}, which was not the same as before."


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
            hook = each.process_template_response
            hook = async_to_sync(hook) if iscoroutinefunction(hook) else hook
            try:
                response = hook(request, response)
            except AttributeError:  # Django's instance may have it, and will be asked next.
                if each is not middleware[0] or not (read_set := recorder.current.get()):
                    raise
                read_set.refuse(f"{type(each).__name__} keeps state on itself. Use the request.")
                return response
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


def why_not(request: Any, response: Any) -> str:
    if not isinstance(response, HttpResponse):
        return Routine("It streams its response.")
    if response.status_code not in (200, 404):  # A redirect often leads to a link that expires.
        return Routine(f"Its status is {response.status_code}.")
    if "no-store" in response.get("Cache-Control", "").lower():
        return Routine("It says no-store.")
    messages = getattr(request, "_messages", None)
    problems = {
        "sets a cookie": response.cookies or response.has_header("Set-Cookie"),
        "shows or adds messages": messages is not None and (messages.used or messages.added_new),
        "uses the CSRF token": request.META.get(_CSRF_USED),
        "uses a CSP nonce": getattr(request, "_csp_nonce", None),
    }
    return next((f"It {problem}. {_CURE}" for problem, found in problems.items() if found), "")


def _as_bytes(response: HttpResponse, attributes: Attributes) -> bytes:
    if response.status_code == 200:
        response.headers.setdefault("ETag", Entry.etag_of(response.content))
    cls: Any = Rendered
    if hasattr(response, "accepted_renderer"):
        from .rendered_json import RenderedJson  # DRF is optional.

        cls = RenderedJson if RenderedJson.can_stand_for(response) else cls
    shown = cls, response.status_code, dict(response.headers), flags(response)
    head = pickle.dumps((*shown, attributes.names, attributes.found))
    return pickle.dumps((head, attributes.left(), response.content))
