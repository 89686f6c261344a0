"""/metrics and /healthz. Neither needs the admin, sessions, Redis or the database to answer."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest

from ..conf import config
from ..sources.declaration import databases
from .access import may_view_all
from .health import health
from .metrics import registry


def _probe(view: Callable[[HttpRequest], HttpResponse]) -> Any:
    for database in connections:
        view = transaction.non_atomic_requests(database)(view)
    return login_not_required(never_cache(require_safe(view)))


@_probe
def metrics(request: HttpRequest) -> HttpResponse:
    if not _may_scrape(request):
        hint = "Send `Authorization: Bearer <METRICS_TOKEN>`.\n"
        return HttpResponse(hint, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8")


@_probe
def healthz(request: HttpRequest) -> HttpResponse:
    """Public, so it names no cause: that would show addresses and tables."""
    found = [health(database) for database in databases()]
    parts = {
        "database": "down" if any(each.database_problem for each in found) else "ok",
        "redis": "down" if any(each.redis_problem for each in found) else "ok",
        "triggers": "missing" if any(each.trigger_problem for each in found) else "ok",
    }
    if parts["database"] == "ok" and any(each.drain_problem for each in found):
        parts["database"] = "busy"  # It answers, but the cache cannot drain it, and is bypassed.
    if parts["database"] == "down":
        response = JsonResponse({"status": "failed", **parts}, status=503)
        response._has_been_logged = True  # type: ignore[attr-defined]  # An outage is logged once.
        return response
    return JsonResponse({"status": "ok" if {*parts.values()} == {"ok"} else "degraded", **parts})


def _may_scrape(request: HttpRequest) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme:
        wanted = config().metrics_token
        return (
            scheme.lower() == "bearer"
            and bool(wanted)
            and constant_time_compare(token.strip(), wanted)
        )
    user = getattr(request, "user", None)
    return getattr(user, "is_staff", False) and may_view_all(user)
