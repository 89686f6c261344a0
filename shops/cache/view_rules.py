"""What a cached answer may skip of a DRF view. Whatever is not known to be harmless is run."""

from functools import cache, lru_cache
from typing import Any

from django.core.exceptions import EmptyResultSet, ImproperlyConfigured
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from rest_framework import authentication, permissions
from rest_framework.exceptions import NotAcceptable
from rest_framework.generics import RetrieveAPIView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request

_STOCK = ("builtins", "typing", "django.", "rest_framework.", f"{__package__}.")
_SHAPES_THE_PAYLOAD = {"get_object", "get_serializer"}
_CHOOSES_ROWS = {"get_queryset", "filter_queryset", "check_object_permissions"}
_ALLOW_EVERY_ROW = permissions.BasePermission.has_object_permission
_OPEN_TO_READERS = {
    permissions.AllowAny,
    permissions.IsAuthenticatedOrReadOnly,
    permissions.DjangoModelPermissionsOrAnonReadOnly,
}
_IDLE_WITHOUT_A_HEADER = {  # A session cannot refuse a read that anyone may make.
    authentication.BasicAuthentication,
    authentication.SessionAuthentication,
    authentication.TokenAuthentication,
}
_IDLE_WITHOUT_A_QUERY = {
    "rest_framework.filters.OrderingFilter",
    "rest_framework.filters.SearchFilter",
    "django_filters.rest_framework.backends.DjangoFilterBackend",
}


@cache
def _overrides(view_class: type) -> set[str]:
    """The methods of a retrieving view that the project has replaced or decorated."""
    own = [cls for cls in view_class.__mro__ if not cls.__module__.startswith(_STOCK)]
    return {
        name
        for cls in own
        for name, member in vars(cls).items()
        if (callable(member) or isinstance(member, property))
        and (name == "head" or hasattr(RetrieveAPIView, name))
        and not isinstance(member, type)
    }


def refuse_if_unsafe(view: Any) -> None:
    name, declared = type(view).__name__, view.cache.serializer_class
    if found := _overrides(type(view)) & _SHAPES_THE_PAYLOAD:
        raise ImproperlyConfigured(
            f"{name} overrides {' and '.join(sorted(found))}, which may shape the payload for one "
            "request, but a cached one is shared by all. Narrow the rows in get_queryset."
        )
    if view.serializer_class is not declared:
        raise ImproperlyConfigured(f"{name}.serializer_class must be its cache's: {declared}.")
    view.cache.payload.check()


def needs_the_row(view: Any, query: str) -> bool:
    """Whether get_object() could refuse a row that exists, or find another by this URL."""
    filters = {f"{each.__module__}.{each.__name__}" for each in view.filter_backends}
    return bool(
        _overrides(type(view)) & _CHOOSES_ROWS
        or view.lookup_field not in {"pk", view.cache.model._meta.pk.name}
        or _is_narrowed(view.queryset, view.cache.model)
        or (filters and (query or getattr(view, "filterset_class", None)))
        or filters - _IDLE_WITHOUT_A_QUERY
        or any(
            getattr(type(each), "has_object_permission", None) is not _ALLOW_EVERY_ROW
            for each in view.get_permissions()
        )
    )


def changes_the_payload(queryset: QuerySet[Any]) -> bool:
    """Whether rows from this queryset could render differently from the cached ones."""
    prefetches = queryset._prefetch_related_lookups  # type: ignore[attr-defined]
    return bool(
        queryset.query.annotations
        or queryset.query.extra
        or queryset._db  # type: ignore[attr-defined]
        or any(isinstance(each, Prefetch) for each in prefetches)
    )


@lru_cache(maxsize=256)
def _is_narrowed(queryset: Any, model: Any) -> bool:
    def sql(rows: QuerySet[Any]) -> str:
        return str(rows.select_related(None).order_by().query)

    rows = queryset.all()
    try:
        return changes_the_payload(rows) or sql(rows) != sql(model._default_manager.all())
    except EmptyResultSet:
        return True


def policies(view: Any) -> tuple[Any, ...]:
    return view.permission_classes, view.authentication_classes, view.throttle_classes


def is_open(view: Any) -> bool:
    """Whether DRF's dispatch would let any read without credentials through, unchanged."""
    return (
        not _overrides(type(view))
        and all(each in _OPEN_TO_READERS for each in view.permission_classes)
        and set(view.authentication_classes) <= _IDLE_WITHOUT_A_HEADER
        and not view.throttle_classes
        and view.versioning_class is None
        and view.content_negotiation_class is DefaultContentNegotiation
        and {"get", "head"} <= set(view.http_method_names)
        and not needs_the_row(view, "")
    )


def is_plain_json(renderer: object, media_type: str) -> bool:
    return type(renderer) is JSONRenderer and "indent" not in media_type


def accepts_plain_json(view: Any, accept: str) -> bool:
    request = HttpRequest()
    request.META["HTTP_ACCEPT"] = accept
    try:
        chosen = DefaultContentNegotiation().select_renderer(Request(request), view.get_renderers())
    except NotAcceptable:
        return False
    return is_plain_json(*chosen)
