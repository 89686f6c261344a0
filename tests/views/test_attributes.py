"""What other code puts on the request or the view before a handler, and finds there after it."""

import threading
import time
from itertools import count as counter
from types import SimpleNamespace

import pytest
from django.http import HttpResponse
from django.test import Client
from django.utils.decorators import method_decorator
from django.utils.functional import SimpleLazyObject
from django.views.generic import ListView
from rest_framework.authentication import SessionAuthentication
from rest_framework.generics import ListAPIView
from rest_framework.pagination import PageNumberPagination
from rest_framework.permissions import AllowAny
from rest_framework.response import Response
from rest_framework.views import APIView

from shops.cache.testing import assert_cached
from shops.cache.views import CachedViewMixin, cached_view
from shops.models import Category, Shop
from tests.factories import CategoryFactory, ShopFactory, UserFactory
from tests.views import project
from tests.views.test_what_is_stored import cache, count, doing, drf_view, why_not  # noqa: F401

hooks = SimpleNamespace()


class Around:
    def __init__(self, get_response):
        self.get_response, self.lock = get_response, threading.Lock()

    def __call__(self, request):
        hooks.middleware = self
        hooks.before(request)
        response = self.get_response(request)
        response["X-After"] = hooks.after(request)
        return response


@pytest.fixture(autouse=True)
def around(their_project, settings):
    settings.MIDDLEWARE = [*project.MIDDLEWARE, f"{__name__}.Around"]
    hooks.before = hooks.after = lambda request: ""


def sets(name, make):
    hooks.before = lambda request: setattr(request, name, make(request))


def original(request):
    return getattr(request, "_request", request)


def lazily(country):
    middleware = hooks.middleware
    return SimpleLazyObject(lambda: middleware and country)


def answers(callers, get):
    """Each asks twice. The second answers, which must be hits."""
    first, second = [get(each) for each in callers], [get(each) for each in callers]
    assert [each.text for each in first] == [each.text for each in second]
    assert all("; hit" in each["Cache-Status"] for each in second)
    return [each.text for each in second]


def ask(country):
    return Client().get("/it/", headers={"X-Country": country} if country else {})


@pytest.mark.parametrize(
    ("keep", "show"),
    [
        (str, str),
        (lambda code: SimpleNamespace(code=code), lambda kept: kept.code),
        (lambda code: Category(pk=1, name=code), lambda kept: kept.name),
        (lambda code: Category.objects.filter(name=code), lambda kept: kept.get().name),
        (lambda code: lambda: code, lambda kept: kept()),
        (lazily, str),
    ],
    ids=["text", "object", "instance", "queryset", "function", "lazy"],
)
def test_a_shared_view_follows_what_middleware_copied_from_the_caller(cache, keep, show):  # noqa: F811
    def before(request):
        if "X-Country" in request.headers:
            request.country = keep(request.headers["X-Country"])

    def view(request):
        return HttpResponse(show(request.country) if hasattr(request, "country") else "")

    CategoryFactory(name="fr"), CategoryFactory(name="de")
    hooks.before = before
    cache(view, shared=True)

    assert answers(["", "fr", "de"], ask) == ["", "fr", "de"]


def test_a_shared_view_follows_parameters_that_middleware_added(cache):  # noqa: F811
    def before(request):
        request.GET = request.GET.copy()
        request.GET["country"] = request.headers["X-Country"]

    hooks.before = before
    cache(lambda request: HttpResponse(request.GET["country"]), shared=True)

    assert answers(["fr", "de"], ask) == ["fr", "de"]


def test_a_shared_view_follows_an_object_that_a_decorator_passes(serve):
    inner = cached_view(lambda request, place: HttpResponse(place.code), shared=True)
    serve(lambda request: inner(request, SimpleNamespace(code=request.headers["X-Country"])))

    assert answers(["fr", "de"], ask) == ["fr", "de"]


@pytest.mark.parametrize(
    ("keep", "find"),
    [
        (lambda view, user: setattr(view, "who", user), lambda view: view.who),
        (lambda view, user: setattr(view.request, "who", user), lambda view: view.request.who),
        (lambda view, user: setattr(view, "kwargs", {"u": user}), lambda view: view.kwargs["u"]),
    ],
)
def test_a_shared_view_follows_what_initial_copied_from_the_caller(serve, keep, find):
    class Greeting(CachedViewMixin, APIView):
        authentication_classes, permission_classes = [SessionAuthentication], [AllowAny]
        cache_shared, who = True, None

        def initial(self, request):
            super().initial(request)
            keep(self, request.user)

        def get(self, request):
            return HttpResponse(find(self).username)

    serve(Greeting.as_view())
    clients = {name: Client() for name in ("ann", "bob")}
    for name, client in clients.items():
        client.force_login(UserFactory(username=name))

    assert answers(clients, lambda name: clients[name].get("/it/")) == ["ann", "bob"]


def test_one_callers_entry_follows_a_random_bucket(cache, client):  # noqa: F811
    buckets = iter("abab")
    sets("bucket", lambda _: next(buckets))
    cache(lambda request: HttpResponse(request.bucket))

    assert answers("12", lambda _: client.get("/it/")) == ["a", "b"]


@pytest.mark.parametrize("make", [time.time, threading.Lock, counter().__next__])
def test_what_differs_on_every_request_matters_only_if_the_handler_reads_it(cache, client, make):  # noqa: F811
    sets("mark", lambda _: make())
    cache(count, shared=True)
    assert_cached(client.get, "/it/")

    cache(doing(lambda request, _: request.mark))
    assert "reads request.mark" in why_not(client)


def test_callers_with_the_same_language_and_tenant_share_an_entry(cache, client):  # noqa: F811
    CategoryFactory(name="north")
    sets("tenant", lambda _: Category.objects.get())
    cache(lambda request: HttpResponse(f"{request.LANGUAGE_CODE} {request.tenant}"), shared=True)
    Client(REMOTE_ADDR="127.0.0.2").get("/it/")
    client.force_login(UserFactory())

    assert "; hit" in client.get("/it/")["Cache-Status"]


@pytest.mark.parametrize("shared", [False, True])
def test_middleware_finds_what_the_handler_left_on_the_request(cache, client, shared):  # noqa: F811
    ShopFactory(name="Deli")
    hooks.after = lambda request: request.shop.name
    cache(doing(lambda request, _: setattr(original(request), "shop", Shop.objects.get())), shared)

    assert assert_cached(client.get, "/it/")["X-After"] == "Deli"


@pytest.mark.parametrize(
    "act",
    [
        lambda request: request.crumbs.append("here"),
        lambda request: setattr(request, "crumbs", lambda: "here"),
        lambda request: delattr(request, "crumbs"),
        lambda request: request.META.update(crumbs="here"),
    ],
)
def test_a_handler_that_leaves_what_a_hit_cannot_is_not_cached(cache, client, act):  # noqa: F811
    sets("crumbs", lambda _: [])
    cache(doing(lambda request, _: act(original(request))))

    assert "crumbs" in why_not(client)


def test_a_views_own_dispatch_finds_what_the_handler_left(serve, client, django_assert_num_queries):
    class Listed(CachedViewMixin, ListAPIView):
        permission_classes, serializer_class = [AllowAny], project.ShopSerializer
        queryset, cache_shared = Shop.objects.order_by("pk"), True

        def get(self, request):
            self.paginator.page_size, self.title, request.note = 2, "Shops", "seen"
            return self.list(request)

        def dispatch(self, request):
            response = super().dispatch(request)
            response["X-Left"] = self.title, self.request.note, self.paginator.get_next_link()
            return response

    ShopFactory.create_batch(3)
    serve(Listed.as_view(pagination_class=PageNumberPagination))
    miss = client.get("/it/")

    with django_assert_num_queries(1):  # The tenant's.
        assert client.get("/it/")["X-Left"] == miss["X-Left"]


def test_what_only_the_handler_could_find_on_its_view_need_not_pickle(serve, client):
    serve(drf_view(lambda request: setattr(request, "lock", threading.Lock()) or Response()))
    assert_cached(client.get, "/it/")


def test_a_decorated_method_follows_its_view_and_leaves_its_attributes(serve):
    @method_decorator(cached_view(shared=True), name="get")
    class Listed(ListView):
        model = Shop

        def render_to_response(self, context):
            return HttpResponse(self.country)

        def dispatch(self, request):
            self.country = request.headers["X-Country"]
            response = super().dispatch(request)
            response.write(self.object_list.count())
            return response

    serve(Listed.as_view())
    assert answers(["fr", "de"], ask) == ["fr0", "de0"]
