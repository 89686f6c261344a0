"""Spares the API the middleware that only pages need."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string

from shopsite.environment import SetupError

API_PREFIX = "/api/"
HOOKS = ("process_view", "process_template_response", "process_exception")

Respond = Callable[[HttpRequest], HttpResponse]


def skip_page_middleware(get_response: Respond) -> Respond:
    """Sends the API through the rest of MIDDLEWARE without what NOT_ON_THE_API names.

    It is itself a middleware so that WSGI, ASGI and Django's test client all run it.
    """
    place = settings.MIDDLEWARE.index(f"{__name__}.skip_page_middleware")
    already_run = settings.MIDDLEWARE[: place + 1]
    for name in already_run:
        if name in settings.NOT_ON_THE_API:
            raise SetupError(
                f"{name} is in NOT_ON_THE_API, so MIDDLEWARE must list it after {already_run[-1]}."
            )
    handler = HandlerWithout({*already_run, *settings.NOT_ON_THE_API})
    api = handler.chain()
    for name in reversed(already_run):
        handler.keep_hooks_of(import_string(name), api)

    def middleware(request: HttpRequest) -> HttpResponse:
        return (api if request.path_info.startswith(API_PREFIX) else get_response)(request)

    return middleware


class HandlerWithout(BaseHandler):
    """Django's way from MIDDLEWARE to a view, with some of the middleware left out."""

    _middleware_chain: Respond
    _view_middleware: list[Any]
    _template_response_middleware: list[Any]
    _exception_middleware: list[Any]

    def __init__(self, left_out: set[str]) -> None:
        self._left_out = left_out

    def chain(self) -> Respond:
        self.load_middleware()
        return self._middleware_chain

    def keep_hooks_of(self, factory: Any, get_response: Respond) -> None:
        """For a middleware that has run before this chain. Its process_view may be a guard."""
        if not any(hasattr(factory, hook) for hook in HOOKS):
            return
        with suppress(MiddlewareNotUsed):
            middleware = factory(get_response)
            view, template, exception = (getattr(middleware, hook, None) for hook in HOOKS)
            self._view_middleware[:0] = filter(None, [view])
            self._template_response_middleware += filter(None, [template])
            self._exception_middleware += filter(None, [exception])

    def adapt_method_mode(self, *args: Any, name: str | None = None, **kwargs: Any) -> Any:
        # Django calls this with each middleware's path, where it allows one to step aside.
        if name and name.removeprefix("middleware ") in self._left_out:
            raise MiddlewareNotUsed("It is not on the API's way.")
        return super().adapt_method_mode(*args, name=name, **kwargs)  # type: ignore[misc]
