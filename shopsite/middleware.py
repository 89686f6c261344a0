from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from shops.api.errors import unavailable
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


class DatabaseOutage(MiddlewareMixin):
    """A page that cannot reach the database is a 503, as on the API."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return unavailable(error) if isinstance(error, OperationalError | InterfaceError) else None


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
