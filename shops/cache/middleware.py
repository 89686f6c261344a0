from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest

from .reads import trail


class RecordReads:
    """Notes the rows that a GET reads before a cached view. Put it first in MIDDLEWARE."""

    sync_capable = async_capable = True

    def __init__(self, get_response: Any) -> None:
        if not trail.is_recorded():
            raise MiddlewareNotUsed("It is not first, so it would miss what those before it read.")
        self._get_response, self._is_async = get_response, iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> Any:
        if self._is_async:
            return self._call_async(request)
        token = trail.current.set(_new_trail(request))
        try:
            return self._get_response(request)
        finally:
            trail.current.reset(token)

    async def _call_async(self, request: HttpRequest) -> Any:
        token = trail.current.set(_new_trail(request))
        try:
            return await self._get_response(request)
        finally:
            trail.current.reset(token)


def _new_trail(request: HttpRequest) -> trail.Trail | None:
    return trail.Trail() if request.method in ("GET", "HEAD") else None
