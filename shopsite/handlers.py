"""A request handler that spares the API the middleware that only pages need."""

from typing import Any

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.core.handlers.base import BaseHandler

API_PREFIX = "/api/"


class WithoutPageMiddleware(BaseHandler):
    """Put it before a handler's class to leave out what NOT_ON_THE_API names."""

    def adapt_method_mode(self, *args: Any, name: str | None = None, **kwargs: Any) -> Any:
        # Django calls this with each middleware's path, where it allows one to step aside.
        if name and name.removeprefix("middleware ") in settings.NOT_ON_THE_API:
            raise MiddlewareNotUsed("It is in NOT_ON_THE_API.")
        return super().adapt_method_mode(*args, name=name, **kwargs)  # type: ignore[misc]
