from typing import Any

from django.core.asgi import get_asgi_application

from shopsite.media_types import without_encoded_parameters
from shopsite.postgresql.pool import use_pool


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    headers = []
    for name, value in scope.get("headers", ()):
        if name in (b"content-type", b"accept"):
            value = without_encoded_parameters(value.decode("latin-1")).encode("latin-1")
        headers.append((name, value))
    await _django(scope | {"headers": headers}, receive, send)


use_pool()  # First: loading the middleware starts a thread that connects.
_django: Any = get_asgi_application()
