from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from shops.api.errors import unavailable


class DatabaseOutage(MiddlewareMixin):
    """A page that cannot reach the database is a 503, as on the API."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return unavailable(error) if isinstance(error, OperationalError | InterfaceError) else None
