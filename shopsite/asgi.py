from typing import Any

import django
from django.core.handlers.asgi import ASGIHandler

from shopsite.handlers import API_PREFIX, WithoutPageMiddleware
from shopsite.media_types import without_encoded_parameters
from shopsite.postgresql.pool import use_pool


class ApiHandler(WithoutPageMiddleware, ASGIHandler):
    pass


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    headers = []
    for name, value in scope.get("headers", ()):
        if name in (b"content-type", b"accept"):
            value = without_encoded_parameters(value.decode("latin-1")).encode("latin-1")
        headers.append((name, value))
    path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
    handler: Any = _api if path.startswith(API_PREFIX) else _pages
    await handler(scope | {"headers": headers}, receive, send)


django.setup(set_prefix=False)
_pages, _api = ASGIHandler(), ApiHandler()
use_pool()
