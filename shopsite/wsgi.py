from contextlib import closing
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse

from shopsite.media_types import without_encoded_parameters
from shopsite.postgresql.pool import use_pool


def application(environ: dict[str, Any], start_response: Any) -> Any:
    for header in ("CONTENT_TYPE", "HTTP_ACCEPT"):
        if ";" in environ.get(header, ""):
            environ[header] = without_encoded_parameters(environ[header])
    response: Any = _django(environ, start_response)
    if not isinstance(response, HttpResponse):
        return response
    with closing(response):
        # granian sends a list in one piece, and streams anything else.
        return [] if environ["REQUEST_METHOD"] == "HEAD" else list(response)


use_pool()  # First: loading the middleware starts a thread that connects.
_django = get_wsgi_application()
