"""Entries and outages as HTTP responses."""

import json
from functools import cached_property
from typing import Any

from django.http import HttpResponse, JsonResponse

from ...engine.entry import Entry

BYPASSED = Entry("", None, "").cache_status


def unavailable_response() -> HttpResponse:
    problem = {"code": "unavailable", "detail": "Unavailable just now. Try again shortly."}
    response = JsonResponse(problem, status=503, headers={"Retry-After": "1"})
    response._has_been_logged = True  # type: ignore[attr-defined]  # An outage is logged once.
    return response


def conditional(meta: dict[str, Any], response: HttpResponse) -> HttpResponse:
    """Make a 200 with an ETag a 412 or a 304, if the request's preconditions say so."""
    required, known = meta.get("HTTP_IF_MATCH"), meta.get("HTTP_IF_NONE_MATCH")
    if not (required or known) or response.streaming:
        return response
    if response.status_code == 200 and response.has_header("ETag"):
        current = {"*", *etags(response["ETag"])}
        if required and not current & etags(required):
            problem = {
                "code": "changed",
                "detail": "This has changed since the version in If-Match.",
            }
            return JsonResponse(problem, status=412)
        if current & etags(known or ""):
            unchanged = HttpResponse(headers=dict(response.headers))  # No middleware renders this.
            vars(unchanged).update(flags(response), status_code=304, cookies=response.cookies)
            del unchanged["Content-Type"], unchanged["Content-Length"]
            return unchanged
    return response


def flags(response: HttpResponse) -> dict[str, Any]:
    """The attributes that a view or its decorators may have left for middleware."""
    found = vars(response).items()
    return {k: v for k, v in found if type(v) in (bool, int, str) or k.startswith("_csp_")}


def etags(header: str) -> set[str]:
    """The tags in a header, without the W/ that a proxy adds when it compresses a body."""
    # Django's own parser would drop a tag that has lost its quotes, and so skip the check.
    return {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")} - {""}


class Rendered(HttpResponse):
    """A body that is already bytes."""

    @cached_property
    def data(self) -> Any:
        """As on DRF's Response."""
        from rest_framework.exceptions import NotFound

        if "Content-Type" not in self:  # DRF removes it when there is no data.
            return None
        if "json" not in self.get("Content-Type", ""):
            raise AttributeError("Only a cached JSON response has `data`.")
        data = json.loads(body := b"".join(HttpResponse.__iter__(self)))  # Even if "unrendered".
        is_stock_404 = self.status_code == 404 and body.startswith(b'{"detail":"')
        return data | {"detail": NotFound(data["detail"]).detail} if is_stock_404 else data
