"""Entries and outages as HTTP responses."""

import json
from typing import Any

from django.http import HttpResponse, JsonResponse
from django.http.response import ResponseHeaders
from django.utils.http import parse_etags
from rest_framework.exceptions import NotFound

from ..entry import Entry


def unavailable_response() -> HttpResponse:
    problem = {"code": "unavailable", "detail": "Unavailable just now. Try again shortly."}
    response = JsonResponse(problem, status=503, headers={"Retry-After": "1"})
    response._has_been_logged = True  # type: ignore[attr-defined]  # An outage is logged once.
    return response


def tagged(meta: dict[str, Any], entry: Entry, response: HttpResponse) -> HttpResponse:
    """Add the ETag, and make it a 304 if the caller has that version."""
    response.headers["ETag"] = entry.etag
    known = meta.get("HTTP_IF_NONE_MATCH")
    if known and any(tag.removeprefix("W/") in (entry.etag, "*") for tag in parse_etags(known)):
        response.status_code, response.content = 304, b""
        del response.headers["Content-Type"]
    return response


class _Headers(ResponseHeaders):
    """Django's, with quicker ways for the usual case: they were a fifth of a hit."""

    _store: dict[str, tuple[str, str]]

    def __setitem__(self, name: str, value: Any) -> None:
        if (
            type(name) is type(value) is str
            and (line := name + value).isascii()
            and line.isprintable()
        ):
            self._store[name.lower()] = name, value
        else:
            super().__setitem__(name, value)

    def __contains__(self, name: Any) -> bool:
        return name.lower() in self._store

    def items(self) -> Any:
        return self._store.values()


class Rendered(HttpResponse):
    """JSON that is already bytes."""

    def __init__(self, body: bytes, status: int | None = None) -> None:
        super().__init__(body, "application/json", status)
        self.headers.__class__ = _Headers

    @property
    def data(self) -> Any:
        """As on DRF's Response, for the project's tests."""
        data = json.loads(self.content)
        return NotFound(data).detail if self.status_code == 404 else data
