"""A DRF mixin that answers GET and HEAD from a ModelCache."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from rest_framework.generics import get_object_or_404
from rest_framework.mixins import RetrieveModelMixin
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler

from ...engine.entry import Entry
from ...errors import Unavailable
from ..rows.model_cache import ModelCache
from ..rows.payload import UsesContext
from . import rules
from .responses import BYPASSED, Rendered, conditional, unavailable_response
from .transactions import atomic_unless_a_read

JSON = "application/json"


class CachedRetrieveMixin:
    """Put it before a generic view or a viewset, and set `cache`."""

    cache: ModelCache
    stock_404 = False  # Set it if your exception handler leaves a 404 as DRF words it.

    def __init_subclass__(cls: Any, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if RetrieveModelMixin in cls.__mro__[: cls.__mro__.index(CachedRetrieveMixin)]:
            raise ImproperlyConfigured(f"Put CachedRetrieveMixin first in {cls.__name__}'s bases.")
        if isinstance(cache := getattr(cls, "cache", None), ModelCache):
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
        rules.refuse_if_unsafe(sample)
        view = atomic_unless_a_read(view)
        if not rules.is_open(sample):
            return view
        for method, action in actions.items():
            setattr(sample, method, getattr(sample, action))
        sample.setup(HttpRequest())
        if not hasattr(sample, "get"):
            return view
        return rules.with_short_cut(view, sample, _without_dispatch(sample))

    def retrieve(self: Any, request: Request, *args: Any, **kwargs: Any) -> Any:
        try:
            entry = self._cached_entry(request)
        except (Unavailable, OperationalError, InterfaceError):
            return unavailable_response()
        except UsesContext as error:
            self.cache.declaration.note_cause(str(error), self.cache.database)
            entry = None
        self.headers["Cache-Status"] = entry.cache_status if entry else BYPASSED
        if entry is None:
            return RetrieveModelMixin.retrieve(self, request)
        if not entry.key:  # Not an id at all.
            raise Http404
        if entry.body is None:
            raise Http404(_no_such_row(self.cache))
        plain = rules.is_plain_json(request.accepted_renderer, request.accepted_media_type)
        if plain and not rules.may_edit_the_data(self):
            return _tagged(request, entry, Rendered(entry.body, JSON))
        response = Response(entry.data)
        response.add_post_render_callback(
            lambda done: _tagged(request, entry, done) if done.content == entry.body else None
        )
        return response

    def _cached_entry(self: Any, request: Request) -> Entry | None:
        """The entry that this caller may see, or None if no cached one would be right."""
        cache, wanted = self.cache, self.kwargs[self.lookup_url_kwarg or self.lookup_field]
        if self.get_serializer_class() is not cache.serializer_class:
            return None
        if rules.shows_forms(self, request):
            return None
        if not rules.needs_the_row(self, request.META.get("QUERY_STRING", "")):
            return getattr(request._request, "_missing_entry", None) or cache.get(wanted)
        rows = self.filter_queryset(self.get_queryset()).all()  # It may be a manager.
        if rules.changes_the_payload(rows, cache.model):
            return None
        # As get_object() does, but no lagging replica may grant access to a newer payload.
        row = get_object_or_404(rows.using(cache.database), **{self.lookup_field: wanted})
        self.check_object_permissions(request, row)
        entry = cache.get(row.pk)
        return entry if entry.body else None  # The view may show rows that the manager hides.


def _no_such_row(cache: ModelCache) -> str:
    return f"No {cache.model._meta.object_name} matches the given query."


def _tagged(request: Any, entry: Entry, response: HttpResponse) -> HttpResponse:
    response.headers["ETag"] = entry.etag
    return conditional(request.META, response)


def _without_dispatch(sample: Any) -> Callable[..., Any]:
    cache, id_kwarg = sample.cache, sample.lookup_url_kwarg or sample.lookup_field
    headers = sample.default_response_headers.items()
    stock_404 = sample.stock_404 or sample.get_exception_handler() is exception_handler
    not_found = JSONRenderer().render({"detail": _no_such_row(cache)})

    def answer(request: HttpRequest, _media_type: str, _args: Any, kwargs: Any) -> Any:
        if request.META.get("QUERY_STRING"):
            return None
        try:
            entry = cache.get(kwargs[id_kwarg])
        except Unavailable:
            return unavailable_response()
        except UsesContext:
            return None
        if entry.body:
            response = _tagged(request, entry, Rendered(entry.body, JSON))
        elif stock_404 and entry.key:
            response = Rendered(not_found, JSON, 404)
        else:
            request._missing_entry = entry  # type: ignore[attr-defined]  # DRF words the 404.
            return None
        response.headers["Cache-Status"] = entry.cache_status
        for header, value in headers:
            response.headers[header] = value
        return response

    return answer
