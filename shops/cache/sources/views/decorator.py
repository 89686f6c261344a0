"""@cached_view."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import ismethod, unwrap
from typing import Any
from weakref import WeakKeyDictionary

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.db import DEFAULT_DB_ALIAS
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import SimpleTemplateResponse

from ...reads.causes import DJANGO_CACHE, Routine
from .. import awaiting
from ..arguments import captured
from ..declaration import Declaration
from . import storing
from .attributes import Attributes, Holders
from .editable import Editable
from .names import Uncached, name_of
from .responses import conditional
from .transactions import View, request_transactions, takes_over_transactions
from .watch import watching

HAS_CREDENTIALS = Routine("The request has an Authorization header, which only the view checks.")
AROUND_DRF = (
    "cached_view is on a part of a DRF view, or around its authentication. "
    "Put it directly on @api_view or as_view(), or use CachedViewMixin."
)
EDITED_OUTSIDE = (
    "Code outside cached_view uses its TemplateResponse before that is rendered, or for an async "
    "view may. Make cached_view the outermost decorator."
)

# method_decorator decorates anew for each request, and must find its class's declaration.
_declarations: WeakKeyDictionary[Any, dict[object, Declaration]] = WeakKeyDictionary()


def cached_view(
    view: View | None = None,
    /,
    *,
    shared: bool = False,
    lifetime_s: float | None = None,
    using: str = DEFAULT_DB_ALIAS,
) -> Any:
    """Cache a Django view's GETs until a write could change them.

    An entry is one caller's, unless `shared` says that every caller gets the same.
    """
    if view is None:
        return partial(cached_view, shared=shared, lifetime_s=lifetime_s, using=using)
    if isinstance(view, type) or not callable(view):
        raise TypeError(f"cached_view takes a function, such as a class's as_view(), not {view!r}.")
    if _is_straight_from_drf(view):
        from .view_mixin import with_the_mixin  # DRF is optional.

        return with_the_mixin(
            view, cache_shared=shared, cache_lifetime_s=lifetime_s, cache_using=using
        )
    source = _CachedView(view, shared, lifetime_s, using)

    def call(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return source.call(request, args, kwargs)

    async def call_async(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return await source.call_async(request, args, kwargs)

    source.wrapper = wraps(view)(call_async if iscoroutinefunction(view) else call)
    return takes_over_transactions(source.wrapper)


def _is_straight_from_drf(view: Any) -> bool:
    """Whether it is what as_view() gave. Other decorators copy its attributes and its name."""
    layers = view, getattr(view, "__wrapped__", None)
    outer, inner = (getattr(each, "__globals__", {}).get("__name__") for each in layers)
    return (
        hasattr(view, "initkwargs")
        and outer == "django.views.decorators.csrf"
        and inner in ("django.views.generic.base", "rest_framework.viewsets")
    )


def _declare(function: Any, lifetime_s: float | None, using: str) -> Declaration:
    known = _declarations.setdefault(function, {})
    if (lifetime_s, using) not in known:
        named = getattr(function, "view_class", function)
        name = getattr(named, "__qualname__", type(named).__qualname__)
        known[lifetime_s, using] = Declaration(
            "view",
            f"{named.__module__}.{name}",
            named.__module__,
            captured(function),
            using=lambda: using,
            lifetime_s=lifetime_s,
        )
    return known[lifetime_s, using]


class _CachedView:
    wrapper: View

    def __init__(self, view: View, shared: bool, lifetime_s: float | None, using: str) -> None:
        bound = getattr(unwrap(view, stop=lambda each: isinstance(each, partial)), "func", None)
        self._instance = [bound.__self__] if ismethod(bound) else []  # With method_decorator.
        declared = type(*self._instance) if self._instance else view
        self._declaration = _declare(declared, lifetime_s, using)
        self._view, self._shared, self._lifetime_s = view, shared, lifetime_s

    def call(self, request: HttpRequest, args: Any, kwargs: Any) -> Any:
        def run() -> Any:
            with request_transactions(request):
                return self._view(request, *args, **kwargs)

        if request.method not in ("GET", "HEAD"):
            return run()
        try:
            name = self._name(request, args, kwargs)
            if self._declaration.is_bypassed(self._declaration.using()):
                raise Uncached(storing.IN_A_TRANSACTION)
        except Uncached as why:
            cause = why.args[0]
        else:
            response = self._read(request, name, lambda: self._rendered(request, run()))
            if not hasattr(response, "was_template"):
                return _delivered(request, response)
            return Editable(
                request,
                response,
                lambda: storing.bypassed(self._declaration, run(), EDITED_OUTSIDE),
            )
        return storing.bypassed(self._declaration, run(), cause)

    async def call_async(self, request: Any, args: Any, kwargs: Any) -> Any:
        async def respond() -> Any:
            return await sync_to_async(self._rendered)(request, await run())

        async def bypass(cause: str = storing.IN_A_TRANSACTION) -> Any:
            return storing.bypassed(declaration, await run(), cause)

        run, declaration = partial(self._view, request, *args, **kwargs), self._declaration
        if request.method not in ("GET", "HEAD"):
            return await run()
        try:
            if self._shared:
                name = self._name(request, args, kwargs)
            else:
                if hasattr(request, "auser"):  # Django keeps it apart from request.user.
                    await request.auser()
                name = await sync_to_async(self._name)(request, args, kwargs)
        except Uncached as why:
            return await bypass(why.args[0])
        entry = awaiting.remembered(declaration, name, database := declaration.using())
        response = entry and storing.from_entry(entry, Holders(request, *self._instance))
        if response is None:
            read = partial(self._read, request, name)
            response = await awaiting.read(declaration, database, read, respond, bypass)
        return _delivered(request, response)

    def _name(self, request: HttpRequest, args: Any, kwargs: Any) -> str:
        if hasattr(request, "accepted_renderer"):
            raise Uncached(AROUND_DRF)
        if "HTTP_AUTHORIZATION" in request.META:
            raise Uncached(HAS_CREDENTIALS)
        arguments = args, kwargs, *(getattr(each, "kwargs", None) for each in self._instance)
        more = request.META.get("HTTP_ACCEPT"), self._is_outermost(request)
        return name_of(request, arguments, more, shared=self._shared)

    def _is_outermost(self, request: HttpRequest) -> bool:
        return getattr(request.resolver_match, "func", None) is self.wrapper

    def _rendered(self, request: HttpRequest, response: Any) -> Any:
        may_be_edited = _is_unrendered(response) and not self._is_outermost(request)
        return response if may_be_edited else storing.rendered(request, response)

    def _read(
        self, request: HttpRequest, name: str, respond: Callable[[], Any], tenant: str = ""
    ) -> Any:
        def watched(attributes: Attributes) -> Any:
            had_auth = hasattr(request, "auth")  # DRF sets it when it authenticates.
            with watching(attributes, shared=self._shared, also=("HTTP_ACCEPT",)):
                response = _or_not_found(respond)
            if hasattr(request, "auth") and not had_auth:
                attributes.read_set.refuse(AROUND_DRF)
            if _is_unrendered(response) and self._may_run_again(response, attributes):
                with watching(attributes, shared=self._shared, also=("HTTP_ACCEPT",)):
                    response = response.render()
                response.was_template = True
            return response

        holders = Holders(request, *self._instance)
        return storing.read(self._declaration, name + tenant, holders, watched)

    def _may_run_again(self, response: Any, attributes: Attributes) -> bool:
        """As Editable does if it is edited. If not, the response is passed on as it is."""
        read_set = attributes.read_set
        attributes.refuse_if_edited()
        read_set.refuse(storing.why_not(attributes.holders.request, response))
        read_set.refuse(
            DJANGO_CACHE if read_set.reads_django_cache and not self._lifetime_s else ""
        )
        read_set.refuse(EDITED_OUTSIDE if iscoroutinefunction(self._view) else "")
        return not read_set.cause


def _is_unrendered(response: Any) -> bool:
    return isinstance(response, SimpleTemplateResponse) and not response.is_rendered


def _or_not_found(respond: Callable[[], Any]) -> Any:
    """Only the error is stored. Its page is the project's, and may differ for each caller."""
    try:
        return respond()
    except Http404 as error:
        if type(error) is not Http404 or list(map(type, error.args)) not in ([], [str]):
            raise
        response: Any = HttpResponse(status=404)
        response.http_404, response.raised = "".join(error.args), error
        return response


def _delivered(request: HttpRequest, response: Any) -> Any:
    if (message := getattr(response, "http_404", None)) is not None:
        raise getattr(response, "raised", Http404(message) if message else Http404())
    is_ready = hasattr(response, "headers") and not _is_unrendered(response)
    return conditional(request.META, response) if is_ready else response
