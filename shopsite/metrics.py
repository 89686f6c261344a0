"""Counts requests and orders for /metrics."""

import os
from functools import cache
from time import monotonic

from django.http import HttpRequest, HttpResponse
from prometheus_client import Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector

from shops.cache.metrics import registry
from shopsite.admission import TICKET
from shopsite.handlers import Respond

METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])

# With this variable, which `serve` sets, each worker counts in a file and a scrape adds them up.
_is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
if _is_shared:
    MultiProcessCollector(registry)

_requests = Histogram(
    "shopsite_request_duration_seconds",
    "Requests to this host, timed from their arrival at a worker.",
    ["route", "method", "status"],
    buckets=[0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10],
    registry=None if _is_shared else registry,
)
_orders = Counter(
    "shopsite_orders",
    "Attempts to order on this host, by how they ended.",
    ["outcome"],
    registry=None if _is_shared else registry,
)
_series = cache(_requests.labels)  # labels() takes longer than counting does.


def count_requests(get_response: Respond) -> Respond:
    def middleware(request: HttpRequest) -> HttpResponse:
        began = ticket.arrived if (ticket := request.META.get(TICKET)) else monotonic()
        response = get_response(request)
        # No label holds a caller's own text, or the series would have no bound.
        route = match.view_name if (match := request.resolver_match) else "other"
        method = request.method if request.method in METHODS else "other"
        _series(route, method, response.status_code).observe(monotonic() - began)
        if route == "offer-orders" and method == "POST":
            _orders.labels(_outcome(response)).inc()
        return response

    return middleware


def _outcome(response: HttpResponse) -> str:
    match response.status_code, getattr(response, "data", None):
        case 201, _:
            return "replayed" if "Idempotent-Replayed" in response else "placed"
        case 409 | 422, {"code": code}:
            return str(code)
        case 401, _:
            return "unauthorized"
        case 503, _:
            return "unavailable"
    return "invalid" if response.status_code < 500 else "error"
