"""@cached_view."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import ismethod, unwrap
from typing import Any
from weakref import WeakKeyDictionary

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.db import DEFAULT_DB_ALIAS
from django.http import HttpRequest

from ...reads.causes import Routine
from ...reads.read_set import ReadSet
from .. import awaiting
from ..arguments import captured
from ..declaration import Declaration
from . import storing
from .names import Uncached, described, name_of
from .responses import conditional
from .transactions import View, request_transactions, takes_over_transactions
from .watch import watching

HAS_CREDENTIALS = Routine("The request has an Authorization header, which only the view checks.")
AROUND_DRF = (
    "cached_view is on a part of a DRF view, or around its authentication. "
    "Put it directly on @api_view or as_view(), or use CachedViewMixin."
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
    source = _CachedView(view, _declare(view, lifetime_s, using), shared)

    def call(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return source.call(request, args, kwargs)

    async def call_async(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return await source.call_async(request, args, kwargs)

    return takes_over_transactions(wraps(view)(call_async if iscoroutinefunction(view) else call))


def _is_straight_from_drf(view: Any) -> bool:
    """Whether it is what as_view() gave. Other decorators copy its attributes and its name."""
    layers = view, getattr(view, "__wrapped__", None)
    outer, inner = (getattr(each, "__globals__", {}).get("__name__") for each in layers)
    return (
        hasattr(view, "initkwargs")
        and outer == "django.views.decorators.csrf"
        and inner in ("django.views.generic.base", "rest_framework.viewsets")
    )


def _declare(view: Any, lifetime_s: float | None, using: str) -> Declaration:
    bound = getattr(unwrap(view, stop=lambda each: isinstance(each, partial)), "func", None)
    function = type(bound.__self__) if ismethod(bound) else view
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
    def __init__(self, view: View, declaration: Declaration, shared: bool) -> None:
        self._view, self._declaration, self._shared = view, declaration, shared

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
            return self._read(request, name, lambda: storing.rendered(request, run()))
        return storing.bypassed(self._declaration, run(), cause)

    async def call_async(self, request: Any, args: Any, kwargs: Any) -> Any:
        async def respond() -> Any:
            return await sync_to_async(storing.rendered)(request, await run())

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
        if entry := awaiting.remembered(declaration, name, database := declaration.using()):
            return conditional(request.META, storing.from_entry(entry))
        read = partial(self._read, request, name)
        return await awaiting.read(declaration, database, read, respond, bypass)

    def _name(self, request: HttpRequest, args: Any, kwargs: Any) -> str:
        if hasattr(request, "accepted_renderer"):
            raise Uncached(AROUND_DRF)
        if "HTTP_AUTHORIZATION" in request.META:
            raise Uncached(HAS_CREDENTIALS)
        accept = request.META.get("HTTP_ACCEPT")
        return name_of(request, accept, described([args, kwargs]), shared=self._shared)

    def _read(
        self, request: HttpRequest, name: str, respond: Callable[[], Any], tenant: str = ""
    ) -> Any:
        def watched(read_set: ReadSet) -> Any:
            had_auth = hasattr(request, "auth")  # DRF sets it when it authenticates.
            with watching(request, read_set, shared=self._shared, also=("HTTP_ACCEPT",)):
                response = respond()
            read_set.refuse(AROUND_DRF if hasattr(request, "auth") and not had_auth else "")
            return response

        return conditional(
            request.META, storing.read(self._declaration, name + tenant, request, watched)
        )
