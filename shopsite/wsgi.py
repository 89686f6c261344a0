from contextlib import closing
from typing import Any

import django
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse

from shopsite.handlers import API_PREFIX, WithoutPageMiddleware
from shopsite.media_types import without_encoded_parameters
from shopsite.postgresql.pool import use_pool


class ApiHandler(WithoutPageMiddleware, WSGIHandler):
    pass


def application(environ: dict[str, Any], start_response: Any) -> Any:
    for header in ("CONTENT_TYPE", "HTTP_ACCEPT"):
        if ";" in environ.get(header, ""):
            environ[header] = without_encoded_parameters(environ[header])
    handler = _api if environ.get("PATH_INFO", "").startswith(API_PREFIX) else _pages
    response: Any = handler(environ, start_response)
    if not isinstance(response, HttpResponse):
        return response
    with closing(response):
        # granian sends a list in one piece, and streams anything else.
        return [] if environ["REQUEST_METHOD"] == "HEAD" else list(response)


django.setup(set_prefix=False)
_pages, _api = WSGIHandler(), ApiHandler()
use_pool()
