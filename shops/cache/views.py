"""A DRF mixin that answers GET and HEAD from a ModelCache."""

from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache, partial, wraps
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.base import BaseHandler
from django.db import connections
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotModified, JsonResponse
from django.utils.http import parse_etags
from rest_framework.mixins import RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from . import view_rules
from .declaration import ModelCache
from .entry import Entry
from .errors import Unavailable

View = Callable[..., Any]


def unavailable_response() -> HttpResponse:
    problem = {"code": "unavailable", "detail": "Unavailable just now. Try again shortly."}
    response = JsonResponse(problem, status=503, headers={"Retry-After": "1"})
    response._has_been_logged = True  # type: ignore[attr-defined]  # An outage is logged once.
    return response


class CachedRetrieveMixin:
    """Put it before a generic view or a viewset, and set `cache`."""

    cache: ModelCache

    def __init_subclass__(cls: Any, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if RetrieveModelMixin in cls.__mro__[: cls.__mro__.index(CachedRetrieveMixin)]:
            raise ImproperlyConfigured(f"Put CachedRetrieveMixin first in {cls.__name__}'s bases.")
        if cache := vars(cls).get("cache"):
            if getattr(cls, "queryset", None) is None:
                cls.queryset = cache.model._default_manager.all()
            cls.serializer_class = getattr(cls, "serializer_class", None) or cache.serializer_class

    @classmethod
    def as_view(cls: Any, *args: Any, **kwargs: Any) -> Any:
        view = super().as_view(*args, **kwargs)  # type: ignore[misc]
        actions = getattr(view, "actions", {})
        if actions and actions.get("get") != "retrieve":
            return view
        sample = cls(**view.initkwargs)
        if not isinstance(getattr(sample, "cache", None), ModelCache):
            raise ImproperlyConfigured(f"{cls.__name__}.cache must be a ModelCache.")
        view_rules.refuse_if_unsafe(sample)
        view = _atomic_for_writes_only(view)
        if not view_rules.is_open(sample):
            return view
        for method, action in actions.items():
            setattr(sample, method, getattr(sample, action))
        sample.setup(HttpRequest())
        return _with_short_cut(view, sample) if hasattr(sample, "get") else view

    def retrieve(self: Any, request: Request, *args: Any, **kwargs: Any) -> Any:
        renderer = request.accepted_renderer
        if self.get_serializer_class() is not self.cache.serializer_class or (
            renderer.format == "api" and request.user.is_authenticated  # Its forms need the row.
        ):
            return RetrieveModelMixin.retrieve(self, request)
        pk = self.kwargs[self.lookup_url_kwarg or self.lookup_field]
        if view_rules.needs_the_row(self, request.META.get("QUERY_STRING", "")):
            if view_rules.changes_the_payload(self.filter_queryset(self.get_queryset())):
                return RetrieveModelMixin.retrieve(self, request)
            pk = self.get_object().pk
        try:
            entry = getattr(request._request, "_missing_entry", None) or self.cache.get(pk)
        except Unavailable:
            return unavailable_response()
        self.headers["Cache-Status"] = entry.cache_status
        if entry.body is None:
            raise Http404(f"No {self.cache.model._meta.object_name} matches the given query.")
        if view_rules.is_plain_json(renderer, request.accepted_media_type):
            return _json_response(request._request, entry)
        return Response(entry.data)


def _json_response(request: HttpRequest, entry: Entry) -> HttpResponse:
    known = request.META.get("HTTP_IF_NONE_MATCH")
    if known and any(tag.removeprefix("W/") in (entry.etag, "*") for tag in parse_etags(known)):
        response: HttpResponse = HttpResponseNotModified()
    else:
        response = HttpResponse(entry.body, "application/json")
    response.headers["ETag"] = entry.etag
    return response


def _atomic_for_writes_only(view: View) -> View:
    """A read inside ATOMIC_REQUESTS would bypass the cache."""

    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        reading = request.method in ("GET", "HEAD")
        return (view if reading else BaseHandler().make_view_atomic(view))(request, *args, **kwargs)

    wrapper._non_atomic_requests = set(connections)  # type: ignore[attr-defined]
    return wrapper


def _with_short_cut(view: View, sample: Any) -> View:
    """Skip DRF's dispatch, which costs more than the rest of a hit, where it can change nothing."""
    cache, id_kwarg = sample.cache, sample.lookup_url_kwarg or sample.lookup_field
    headers = sample.default_response_headers.items()
    policies = deepcopy(view_rules.policies(sample))
    accepts_json = lru_cache(maxsize=64)(partial(view_rules.accepts_plain_json, sample))

    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        meta = request.META
        if (
            request.method in ("GET", "HEAD")
            and "HTTP_AUTHORIZATION" not in meta
            and not meta.get("QUERY_STRING")
            and "format" not in kwargs
            and accepts_json(meta.get("HTTP_ACCEPT", "*/*"))
            and view_rules.policies(sample) == policies
        ):
            try:
                entry = cache.get(kwargs[id_kwarg])
            except Unavailable:
                return unavailable_response()
            if entry.body:
                response = _json_response(request, entry)
                response.headers["Cache-Status"] = entry.cache_status
                for header, value in headers:
                    response.headers[header] = value
                return response
            request._missing_entry = entry  # type: ignore[attr-defined]  # DRF words the 404.
        return view(request, *args, **kwargs)

    return wrapper
