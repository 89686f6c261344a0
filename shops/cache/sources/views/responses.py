"""Entries and outages as HTTP responses."""

import json
from typing import Any

from django.http import HttpResponse, JsonResponse
from django.utils.http import parse_etags
from rest_framework.exceptions import NotFound

from ...engine.entry import Entry

BYPASSED = Entry("", None, "").cache_status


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


class Rendered(HttpResponse):
    """JSON that is already bytes."""

    def __init__(self, body: bytes, status: int | None = None) -> None:
        super().__init__(body, "application/json", status)

    @property
    def data(self) -> Any:
        """As on DRF's Response, for the project's tests."""
        data = json.loads(self.content)
        return NotFound(data).detail if self.status_code == 404 else data
