"""What the API's views share."""

from typing import Any

from django.db import transaction
from django.db.models import Model
from rest_framework.exceptions import NotFound
from rest_framework.generics import RetrieveAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from shops.api.errors import Problem
from shops.cache import ModelCache
from shops.cache.views import CachedRetrieveMixin

MAX_BODY_BYTES = 1_000_000


def read_body(request: Request) -> Any:
    """`request.data`, unless the body is too large or of unknown size."""
    length = request.headers.get("Content-Length", "")
    if not length and "Transfer-Encoding" in request.headers:
        # Django would read it as empty, and a PATCH would succeed without changing anything.
        raise Problem(411, "length_required", "Send the body with a Content-Length.")
    if length.isdecimal() and int(length) > MAX_BODY_BYTES:
        raise Problem(413, "too_large", "The body is over 1 MB.")
    return request.data


def path_id(cache: ModelCache, value: str) -> int:
    try:
        return cache.parse_id(value)
    except ValueError:
        raise NotFound from None


class CachedDetail(CachedRetrieveMixin, RetrieveAPIView[Any]):
    """One row: read through the cache, and changed only while it is locked."""

    stock_404 = True

    def delete(self, request: Request, pk: str) -> Response:
        with transaction.atomic():
            self.perform_destroy(self.lock(pk))
        return Response(status=204)

    def perform_destroy(self, instance: Any) -> None:
        instance.delete()

    def lock(self, pk: str) -> Model:
        """The row, locked until the transaction ends, if it is the version that If-Match names."""
        # No select_related: a join would show the related row as it was before the wait.
        row = self.cache.model._default_manager.select_for_update().get(pk=path_id(self.cache, pk))
        self.check_object_permissions(self.request, row)
        # Django's own parser would skip the check for a tag that has lost its quotes.
        tags = {tag.strip(' "') for tag in self.request.headers.get("If-Match", "*").split(",")}
        if "*" not in tags and self.cache.load(pk).etag.strip('"') not in tags:
            raise Problem(412, "changed", "This has changed since the version in If-Match.")
        return row
