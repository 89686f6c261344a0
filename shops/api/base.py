"""What the API's views share."""

import re
from typing import Any

from django.db import transaction
from django.db.models import Model
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.generics import RetrieveAPIView
from rest_framework.permissions import DjangoModelPermissions
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from shops.api.errors import Problem
from shops.cache import ModelCache
from shops.cache.views import CachedRetrieveMixin, etags
from shops.idempotency import KEY_PATTERN
from shops.serializers.strict import KnownFieldsOnly

MAX_BODY_BYTES = 1_000_000


def read_body(request: Request) -> Any:
    """`request.data`, unless the body is too large or of unknown size."""
    length = request.headers.get("Content-Length", "")
    # HTTP/1 announces a streamed body with Transfer-Encoding. Later versions need not announce it.
    is_http_1 = request.META.get("SERVER_PROTOCOL", "").startswith("HTTP/1")
    if not length and ("Transfer-Encoding" in request.headers or not is_http_1):
        # Django would read it as empty, and a PATCH would succeed without changing anything.
        raise Problem(411, "length_required", "Send the body with a Content-Length.")
    if length.isdecimal() and int(length) > MAX_BODY_BYTES:
        raise Problem(413, "too_large", "The body is over 1 MB.")
    return request.data


def refuse_fields(request: Request) -> None:
    """For a POST that takes none. It needs no body, and so no Content-Length either."""
    has_body = "Content-Length" in request.headers or "Transfer-Encoding" in request.headers
    if has_body and (body := read_body(request)):
        KnownFieldsOnly(data=body).is_valid(raise_exception=True)


def path_id(cache: ModelCache, value: str) -> int:
    try:
        return cache.parse_id(value)
    except ValueError:
        raise NotFound from None


def idempotency_key(request: Request) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if key is not None and not re.fullmatch(KEY_PATTERN, key):
        raise ValidationError({"Idempotency-Key": ["Use 1 to 255 printable ASCII characters."]})
    return key


def refuse_if_match(request: Request) -> None:
    """For a request that has no version to compare. Its caller must not think it was guarded."""
    if "*" not in etags(request.headers.get("If-Match", "*")):
        raise Problem(412, "changed", "This request has no ETag to match. Leave out If-Match.")


class WithoutETag(APIView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        refuse_if_match(request)


def stored(cache: ModelCache, pk: object) -> Response:
    """A row just written, read back so that its ETag is the one that the next GET will have."""
    entry = cache.load(pk)
    return Response(entry.data, headers={"ETag": entry.etag})


class MayChange(DjangoModelPermissions):
    """For a POST that changes a row, where DRF would ask for the permission to add one."""

    perms_map = {
        **DjangoModelPermissions.perms_map,
        "POST": ["%(app_label)s.change_%(model_name)s"],
    }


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
        """The row, locked until the transaction ends, if the request's preconditions hold."""
        # No select_related: a join would show the related row as it was before the wait.
        row = self.cache.model._default_manager.select_for_update().get(pk=path_id(self.cache, pk))
        self.check_object_permissions(self.request, row)
        required = etags(self.request.headers.get("If-Match", "*"))
        refused = etags(self.request.headers.get("If-None-Match", ""))
        if "*" not in required or refused:
            current = {"*", *etags(self.cache.load(pk).etag)}
            if not current & required:
                raise Problem(412, "changed", "This has changed since the version in If-Match.")
            if current & refused:
                raise Problem(412, "exists", "This exists in a version that If-None-Match names.")
        return row
