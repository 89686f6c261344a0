"""A DRF mixin that caches every GET action as it stands."""

from collections.abc import Callable
from functools import cache, partial, wraps
from inspect import iscoroutinefunction
from typing import Any, cast

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS
from django.db.transaction import TransactionManagementError
from django.http import Http404, HttpRequest
from rest_framework.exceptions import NotFound
from rest_framework.renderers import BrowsableAPIRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ...engine.entry import Entry
from ...reads import trail
from ...reads.causes import Routine
from ..declaration import Declaration
from . import rules, storing
from .attributes import Attributes, Holders
from .names import Uncached, described, name_of
from .rendered_json import RenderedJson
from .responses import conditional
from .transactions import View, atomic_unless_a_read, on_demand, request_transactions
from .watch import watching

LATE_AUTHENTICATION = "It authenticates inside its handler, which a hit skips. Do that before."
MAY_BE_EDITED = (
    "Its own dispatch() or a decorator outside it may edit `data`, which only DRF's own "
    "JSONRenderer keeps. Move that code to initial(), finalize_response() or the handler."
)
EARLY_TRANSACTION = (
    "With ATOMIC_REQUESTS, it writes, locks or uses SET LOCAL before its handler, which must then "
    "run in that transaction. Do that only where it is needed."
)

_SAME_FOR_ALL = {"Allow", "Vary"}  # Of view.headers.


class CachedViewMixin:
    """Put it first among the bases of any DRF view or viewset.

    Authentication, view permissions and throttles run on every request. The handler,
    `finalize_response` and the rendering are what is cached.
    """

    cache_enabled = True
    cache_shared = False  # Set it if every permitted caller gets the same answer.
    cache_lifetime_s: float | None = None
    cache_using = DEFAULT_DB_ALIAS

    _cache_route: object = None  # What as_view() was given.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if APIView in cls.__mro__[: cls.__mro__.index(CachedViewMixin)]:
            raise ImproperlyConfigured(f"Put CachedViewMixin first in {cls.__name__}'s bases.")

    @classmethod
    def as_view(cls: Any, *args: Any, **kwargs: Any) -> Any:
        route = repr(described([args, kwargs], _name_of_option))
        view = super().as_view(*args, **kwargs, _cache_route=route)  # type: ignore[misc]
        if iscoroutinefunction(view) or getattr(cls, "view_is_async", False):
            return view
        sample = cls(**view.initkwargs)
        if not isinstance(sample.__class__.cache_lifetime_s, property):
            _declaration(sample)  # Now, so that the cache page and `check` know of it.
        view = atomic_unless_a_read(_finished(view, sample))
        is_always_shared = vars(sample).get("cache_shared", cls.cache_shared) is True
        if is_always_shared and rules.admits_every_reader(sample):
            view = rules.with_short_cut(view, sample, partial(_remembered, sample))
        vars(view)["undecorated"] = view  # A decorator copies this, and so gives itself away.
        return view

    def dispatch(self: Any, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        method = str(request.method).lower()
        handler = getattr(self, method, None) if method in ("get", "head") else None
        if handler and not iscoroutinefunction(handler):
            setattr(self, method, _Handler(self, handler))
        return super().dispatch(request, *args, **kwargs)  # type: ignore[misc]

    def perform_authentication(self, request: Request) -> None:
        _set_aside(super().perform_authentication, request)  # type: ignore[misc]

    def check_permissions(self, request: Request) -> None:
        _set_aside(super().check_permissions, request)  # type: ignore[misc]

    def check_throttles(self, request: Request) -> None:
        early = on_demand.get()
        if early and early.is_second_try and self.__class__ in early.throttled:
            return early.throttled.remove(self.__class__)  # The first try has counted it.
        _set_aside(super().check_throttles, request, counts=True)  # type: ignore[misc]
        if early and not early.is_second_try:
            early.throttled.add(self.__class__)

    def handle_exception(self, exc: Exception) -> Any:
        early = on_demand.get()
        if isinstance(exc, TransactionManagementError) and early and early.may_try_again:
            raise exc  # Past the project's own exception handler.
        return super().handle_exception(exc)  # type: ignore[misc]


class _Handler:
    """Has the real handler's attributes, as with functools.wraps, which is too slow for a hit."""

    def __init__(self, view: Any, handler: View) -> None:
        self._view, self.__wrapped__ = view, handler

    def __call__(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        return _answer(self._view, self.__wrapped__, request, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)


def with_the_mixin(view: Any, **options: Any) -> View:
    """What DRF's as_view() would have given, had the class had the mixin and these options."""
    cls, actions = view.cls, [view.actions] if hasattr(view, "actions") else []
    if issubclass(cls, CachedViewMixin):
        return cast(View, view)
    members = {"__module__": cls.__module__, "__doc__": cls.__doc__, **options}
    cached: Any = type(cls.__name__, (CachedViewMixin, cls), members)
    twin = cached.as_view(*actions, **view.initkwargs)
    for name, value in vars(view).items():  # Some decorators only set an attribute.
        if name == "_non_atomic_requests":
            vars(twin).setdefault(name, set()).update(value)
        elif name == "login_required" or name not in vars(twin):
            setattr(twin, name, value)
    return cast(View, twin)


def _set_aside(step: Callable[[Request], None], request: Request, *, counts: bool = False) -> None:
    """Run it, and take what it reads out of a shared entry's key.

    What a step that `counts` requests reads from Django's cache is in no key. Its rows are, since
    the handler may find them on the user.
    """
    so_far = trail.current.get() or trail.Trail()
    before = len(so_far.reads)
    step(request)
    taken = so_far.take_since(before)
    so_far.about_caller += [each for each in taken if not (counts and isinstance(each, bytes))]


def _declaration(view: Any) -> Declaration:
    return _declare(view.__class__, view.cache_lifetime_s, view.cache_using)


@cache
def _declare(cls: type, lifetime_s: float | None, using: str) -> Declaration:
    label = f"{cls.__module__}.{cls.__qualname__}"
    return Declaration("view", label, cls.__module__, using=lambda: using, lifetime_s=lifetime_s)


def _name_of_option(value: object) -> str:
    return getattr(value, "__qualname__", type(value).__qualname__)


def _is_decorated(view: Any, request: HttpRequest) -> bool:
    """Whether other code gets the response before Django renders it."""
    routed_to: Any = getattr(request.resolver_match, "func", view)
    is_bare = getattr(routed_to, "undecorated", None) is routed_to
    return not (is_bare and routed_to.cls is view.__class__)


def _remembered(sample: Any, request: HttpRequest, media_type: str, *arguments: Any) -> Any:
    if _is_decorated(sample, request):
        return None
    declaration, database = _declaration(sample), sample.cache_using
    format_ = JSONRenderer, media_type, repr(None), False
    try:
        name = name_of(request, arguments, sample._cache_route, format_, shared=True)
    except Uncached:
        return None
    entry = not declaration.is_bypassed(database) and declaration.remembered(name, database)
    response = storing.from_entry(entry, Holders(request, sample)) if entry else None
    return None if response is None else conditional(request.META, response)


def _answer(view: Any, handler: View, request: Request, args: Any, kwargs: Any) -> Any:
    declaration, renderer = _declaration(view), request.accepted_renderer
    has_own_dispatch = rules.has_own_dispatch(view)
    is_decorated = _is_decorated(view, request._request)
    if early := on_demand.get():
        early.is_over = True
    try:
        if not view.cache_enabled:
            raise Uncached(Routine("It has opted out."))
        if isinstance(renderer, BrowsableAPIRenderer):
            raise Uncached(Routine("The browsable API shows its user and a CSRF token."))
        if early and early.has_begun:
            raise Uncached(EARLY_TRANSACTION)
        if (has_own_dispatch or is_decorated) and type(renderer) is not JSONRenderer:
            raise Uncached(MAY_BE_EDITED)
        if not (view.cache_shared or hasattr(request, "_user")):
            raise Uncached(LATE_AUTHENTICATION)
        format_: Any = (
            type(renderer),
            request.accepted_media_type,
            repr(request.version),
            is_decorated,
        )
        arguments = (args, kwargs) if view.kwargs == kwargs else (args, kwargs, view.kwargs)
        route, shared = view._cache_route, view.cache_shared
        name = name_of(request._request, arguments, route, format_, shared=shared)
        if declaration.is_bypassed(view.cache_using):
            raise Uncached(storing.IN_A_TRANSACTION)
    except Uncached as why:
        cause = why.args[0]
    else:
        respond = partial(_respond, view, handler, request, args, kwargs)
        holders = Holders(request._request, view, request)
        response = storing.read(
            declaration, name, holders, respond, view_is_read_later=has_own_dispatch
        )
        view.finalize_response = partial(_with_own_headers, view)  # It has run, or is in the entry.
        response.render_again = lambda data: renderer.render(  # type: ignore[attr-defined]
            data, request.accepted_media_type, view.get_renderer_context() | {"response": response}
        )
        return response
    with request_transactions(request._request):
        return storing.bypassed(declaration, handler(request, *args, **kwargs), cause)


def _with_own_headers(view: Any, request: Request, response: Any, *_: Any, **__: Any) -> Any:
    """Those that a throttle, for one, has set for this request."""
    for name in view.headers.keys() - _SAME_FOR_ALL:
        response.setdefault(name, view.headers[name])
    return response


def _respond(
    view: Any, handler: View, request: Request, args: Any, kwargs: Any, attributes: Attributes
) -> Any:
    original = request._request
    own_headers = {name: str(view.headers[name]) for name in view.headers.keys() - _SAME_FOR_ALL}
    with watching(attributes, shared=view.cache_shared):
        # Asked again while watched: a hit that skips the dispatch does not ask.
        attributes.read_set.refuse("" if view.cache_enabled else Routine("It has opted out."))
        with request_transactions(original):
            try:
                response = handler(request, *args, **kwargs)
            except (Http404, NotFound) as error:
                response = view.handle_exception(error)
            response = view.finalize_response(request, response, *args, **kwargs)
        if (
            isinstance(response, Response)
            and response.data is not None
            and _is_decorated(view, original)
        ):
            response = response.render()  # Django runs the template middleware on what it gets.
        else:
            response = storing.rendered(original, response)
    for name, value in own_headers.items():  # Each request adds its own.
        if response.get(name) == value:
            del response[name]
    has_lost_render = type(response) is Response and response.render is None
    return RenderedJson.twin_of(response) if has_lost_render else response


def _finished(view: View, sample: Any) -> View:
    """After the whole dispatch and any decorators, which may edit the data."""
    has_own_dispatch = rules.has_own_dispatch(sample)

    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        response = view(request, *args, **kwargs)
        if not (render_again := getattr(response, "render_again", None)):
            return response
        del response.render_again  # Django's own cache may pickle the response.

        def finish(response: Any, *, may_be_edited: bool = True) -> Any:
            if may_be_edited and "data" in vars(response):
                response.content = render_again(response.data)
                if response.has_header("ETag"):
                    response["ETag"] = Entry.etag_of(response.content)
            return conditional(request.META, response)

        if _is_decorated(sample, request) and RenderedJson.can_stand_for(response):
            return RenderedJson.twin_of(response).as_unrendered(finish)
        return finish(response, may_be_edited=has_own_dispatch)

    return wrapper
