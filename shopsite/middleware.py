from contextlib import suppress

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware
from django.urls import Resolver404, resolve
from django.utils.deprecation import MiddlewareMixin

from shops.api.errors import unavailable
from shops.cache.views import unavailable_response
from shopsite.admission import TICKET
from shopsite.handlers import Respond

# The routes whose reads need no credentials. A route that is not named here is never stored.
PUBLIC_ROUTES = frozenset(
    [
        "category-list",
        "docs",
        "home",
        "index",
        "offer-detail",
        "schema",
        "shop-detail",
        "shop-list",
        "shop-offers",
    ]
)


class RedirectKeepingTheBody(HttpResponsePermanentRedirect):
    status_code = 308  # After a 301, most clients would turn a POST into a GET.


class Common(CommonMiddleware):
    """Django's own, which adds a path's missing final slash."""

    response_redirect_class = RedirectKeepingTheBody


class DatabaseOutage(MiddlewareMixin):
    """A page that cannot reach the database is a 503, as on the API."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return unavailable(error) if isinstance(error, OperationalError | InterfaceError) else None


def honour_ticket(get_response: Respond) -> Respond:
    """Refuses a request to which `serve` gave no turn, and tells it which were hits.

    It goes after CORS, so that a front end can read the refusal, and before whatever may query.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (ticket := request.META.get(TICKET)):
            return get_response(request)
        if ticket.is_refused:
            with suppress(Resolver404):  # The metrics name its route.
                request.resolver_match = resolve(request.path_info)
            return unavailable_response()
        response = get_response(request)
        ticket.was_hit = "; hit" in response.get("Cache-Status", "")
        return response

    return middleware


def cache_control(get_response: Respond) -> Respond:
    """Says who may store each response that does not say so itself."""
    return lambda request: _with_cache_control(request, get_response(request))


def _with_cache_control(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    headers = response.headers
    if "Cache-Control" not in headers:
        is_read = request.method in ("GET", "HEAD") and response.status_code in (200, 304, 404)
        match = request.resolver_match
        if not (is_read and match and match.url_name in PUBLIC_ROUTES):
            headers["Cache-Control"] = "private, no-store"
        elif "HTTP_AUTHORIZATION" in request.META and "html" in headers.get("Content-Type", ""):
            headers["Cache-Control"] = "private, no-store"  # The browsable page names its user.
        else:
            # Anyone may keep a copy, but must ask whether it is current before each use.
            headers["Cache-Control"] = "no-cache"
    return response
