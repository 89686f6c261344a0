from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest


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
