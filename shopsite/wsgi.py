import re
from typing import Any

import django
from django.core.handlers.wsgi import WSGIHandler

from shopsite.postgresql.pool import use_pool

_ENCODED_PARAMETER = re.compile(r";[^;,=]*\*\s*=[^;,]*")


class Handler(WSGIHandler):
    def __call__(self, environ: dict[str, Any], start_response: Any) -> Any:
        # No media type of ours takes one, and Django crashes on one with an unknown encoding.
        for header in ("CONTENT_TYPE", "HTTP_ACCEPT"):
            if ";" in environ.get(header, ""):
                environ[header] = _ENCODED_PARAMETER.sub("", environ[header])
        return super().__call__(environ, start_response)


django.setup(set_prefix=False)
application = Handler()
use_pool()
