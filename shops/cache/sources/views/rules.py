"""What a cached answer may skip of a DRF view. Whatever is not known to be harmless is run."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, lru_cache, partial, wraps
from inspect import isroutine
from typing import Any

from django.conf import settings
from django.core.exceptions import EmptyResultSet, ImproperlyConfigured
from django.db.models import Prefetch
from django.http import HttpRequest
from django.utils.module_loading import import_string
from rest_framework import authentication, permissions
from rest_framework.exceptions import NotAcceptable
from rest_framework.generics import RetrieveAPIView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BrowsableAPIRenderer, JSONRenderer
from rest_framework.request import Request, override_method

from .transactions import View

_STOCK_MODULES = {  # Not all of Django: its LoginRequiredMixin is no stock view.
    "builtins",
    "typing",
    "django.views.generic.base",
    "rest_framework.generics",
    "rest_framework.mixins",
    "rest_framework.views",
    "rest_framework.viewsets",
    f"{__package__}.retrieve_mixin",
    f"{__package__}.view_mixin",
}
_RUN_BY_A_READ = {"head", *dir(RetrieveAPIView)} - {
    "get_paginated_response",
    "get_serializer_context",  # A cached serializer has no context.
    "get_view_description",
    "get_view_name",
    "options",
    "paginate_queryset",
    "paginator",
}
_SHAPES_THE_PAYLOAD = {"get_object", "get_serializer"}
_CHOOSES_ROWS = {"get_queryset", "filter_queryset", "check_object_permissions"}
_SEES_THE_RESPONSE = {"as_view", "dispatch", "finalize_response", "get", "head", "retrieve"}
_INSIDE_THE_HANDLER = {
    *_SHAPES_THE_PAYLOAD,
    *_CHOOSES_ROWS,
    *("finalize_response", "get", "get_serializer_class", "head", "retrieve"),
}
_ALLOW_EVERY_ROW = permissions.BasePermission.has_object_permission
_OPEN_TO_READERS = {
    permissions.AllowAny,
    permissions.IsAuthenticatedOrReadOnly,
    permissions.DjangoModelPermissionsOrAnonReadOnly,
}
_IDLE_WITHOUT_A_HEADER = {
    authentication.BasicAuthentication.authenticate,
    authentication.TokenAuthentication.authenticate,
}
_IDLE_WITHOUT_A_QUERY = {
    "rest_framework.filters.OrderingFilter",
    "rest_framework.filters.SearchFilter",
    "django_filters.rest_framework.backends.DjangoFilterBackend",
}


@cache
def _overrides(view_class: Any) -> set[str]:
    """The methods of a retrieving view that the project has replaced or decorated."""
    return {
        name
        for cls in view_class.__mro__
        if cls.__module__ not in _STOCK_MODULES
        for name, member in vars(cls).items()
        if name in _RUN_BY_A_READ and _is_code(member)
    }


def _is_code(member: Any) -> bool:
    if getattr(member, "__globals__", {}).get("__name__") == "drf_spectacular.drainage":
        return False  # Its extend_schema_view adds a wrapper that only calls the inherited method.
    is_method = isroutine(member) or callable(member) or isinstance(member, property)
    return is_method and not isinstance(member, type)


def refuse_if_unsafe(view: Any) -> None:
    name, overrides = type(view).__name__, _overrides(view.__class__)
    if found := overrides & _SHAPES_THE_PAYLOAD:
        raise ImproperlyConfigured(
            f"{name} overrides {' and '.join(sorted(found))}, which may shape the payload for one "
            "request, but a cached one is shared by all. Narrow the rows in get_queryset."
        )
    declared = view.cache.serializer_class
    if "get_serializer_class" not in overrides and view.serializer_class is not declared:
        raise ImproperlyConfigured(
            f"{name}.serializer_class must be its cache's, {declared.__name__}."
        )
    view.cache.payload.check()


def needs_the_row(view: Any, query: str) -> bool:
    """Whether get_object() could refuse a row that exists, or find another by this URL."""
    filters = {f"{each.__module__}.{each.__name__}" for each in view.filter_backends}
    return bool(
        _overrides(view.__class__) & _CHOOSES_ROWS
        or view.lookup_field not in {"pk", view.cache.model._meta.pk.name}
        or _has_other_rows(view.queryset, view.cache.model)
        or (filters and (query or getattr(view, "filterset_class", None)))
        or filters - _IDLE_WITHOUT_A_QUERY
        or any(
            getattr(type(each), "has_object_permission", None) is not _ALLOW_EVERY_ROW
            for each in view.get_permissions()
        )
    )


def changes_the_payload(rows: Any, model: Any) -> bool:
    """Whether these rows could render differently from the cached ones."""
    usual = model._default_manager.all()
    return bool(
        rows.model is not model
        or rows.query.annotations != usual.query.annotations
        or rows.query.extra
        or rows._db
        or any(isinstance(each, Prefetch) for each in rows._prefetch_related_lookups)
    )


@lru_cache(maxsize=256)
def _has_other_rows(queryset: Any, model: Any) -> bool:
    def sql(rows: Any) -> str:
        return str(rows.select_related(None).defer(None).order_by().query)

    rows = queryset.all()
    try:
        return changes_the_payload(rows, model) or sql(rows) != sql(model._default_manager.all())
    except EmptyResultSet:
        return True


def shows_forms(view: Any, request: Request) -> bool:
    """Whether the browsable API will offer to change the row, for which it needs the instance."""
    renderer = request.accepted_renderer
    if isinstance(renderer, BrowsableAPIRenderer):
        for method in ("PUT", "PATCH", "DELETE"):
            with override_method(view, request, method) as write:
                if renderer.show_form_for_method(view, method, write, None):
                    return True
    return False


def may_edit_the_data(view: Any) -> bool:
    """Whether the project's code gets the response before it is rendered."""
    overrides = _overrides(view.__class__)
    return bool(overrides & _SEES_THE_RESPONSE) or _any_edits(*settings.MIDDLEWARE)


@cache
def _any_edits(*middleware: str) -> bool:
    return any(hasattr(import_string(each), "process_template_response") for each in middleware)


def has_own_dispatch(view: Any) -> bool:
    return "dispatch" in _overrides(view.__class__)


def is_open(view: Any) -> bool:
    """Whether DRF's dispatch would let any read of a row without credentials through, unchanged."""
    return (
        not _overrides(view.__class__)
        and admits_every_reader(view)
        and not needs_the_row(view, "")
        and not may_edit_the_data(view)
    )


def admits_every_reader(view: Any) -> bool:
    """Whether all that DRF does before the handler is idle for a read without credentials."""
    return (
        not _overrides(view.__class__) - _INSIDE_THE_HANDLER
        and all(each in _OPEN_TO_READERS for each in view.permission_classes)
        and view.settings.UNAUTHENTICATED_USER is not None  # Model permissions refuse None.
        and all(
            getattr(each, "authenticate", None) in _IDLE_WITHOUT_A_HEADER
            or each is authentication.SessionAuthentication  # It refuses no read that is open.
            for each in view.authentication_classes
        )
        and not view.throttle_classes
        and view.versioning_class is None
        and view.content_negotiation_class is DefaultContentNegotiation
        and {"get", "head"} <= set(view.http_method_names)
    )


def is_plain_json(renderer: object, media_type: str) -> bool:
    return type(renderer) is JSONRenderer and "indent" not in media_type


def with_short_cut(view: View, sample: Any, answer: Callable[..., Any]) -> View:
    """Skip DRF's dispatch, which costs more than the rest of a hit, where it can change nothing.

    `answer` gets the request, its media type, and the URL's arguments. It may give None.
    """
    suffix_kwarg, parameter = (
        sample.settings.FORMAT_SUFFIX_KWARG,
        sample.settings.URL_FORMAT_OVERRIDE,
    )
    policies = deepcopy(_policies(sample))
    json_type_for = lru_cache(maxsize=64)(partial(_plain_json_type, sample))

    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        meta = request.META
        if (
            request.method in ("GET", "HEAD")
            and "HTTP_AUTHORIZATION" not in meta
            and suffix_kwarg not in kwargs
            and f"{parameter}=" not in meta.get("QUERY_STRING", "")
            and (media_type := json_type_for(meta.get("HTTP_ACCEPT", "*/*")))
            and _policies(sample) == policies
            and (response := answer(request, media_type, args, kwargs)) is not None
        ):
            return response
        return view(request, *args, **kwargs)

    return wrapper


def _policies(view: Any) -> tuple[Any, ...]:
    return view.permission_classes, view.authentication_classes, view.throttle_classes


def _plain_json_type(view: Any, accept: str) -> str:
    request = HttpRequest()
    request.META["HTTP_ACCEPT"] = accept
    try:
        chosen = DefaultContentNegotiation().select_renderer(Request(request), view.get_renderers())
    except NotAcceptable:
        return ""
    return chosen[1] if is_plain_json(*chosen) else ""
