import logging
from collections.abc import Callable
from time import monotonic
from typing import Any

from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from shops.cache.views import unavailable_response

logger = logging.getLogger(__name__)


class NotOnTheApi:
    """The API takes only tokens, so it need not pay for what logged-in pages use."""

    get_response: Callable[..., Any]

    def __call__(self, request: HttpRequest) -> Any:
        if request.path_info.startswith("/api/"):
            return self.get_response(request)
        return super().__call__(request)  # type: ignore[misc]


class Sessions(NotOnTheApi, SessionMiddleware):
    pass


class Authentication(NotOnTheApi, AuthenticationMiddleware):
    pass


class Messages(NotOnTheApi, MessageMiddleware):
    pass


class DatabaseOutage(NotOnTheApi, MiddlewareMixin):
    """A page that cannot reach the database is a 503, as on the API."""

    quiet_until = 0.0

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError | InterfaceError):
            return None
        if monotonic() >= self.quiet_until:
            self.quiet_until = monotonic() + 60
            logger.error("Pages are unavailable (said at most once a minute): %s", error)
        return unavailable_response()
