"""Decorators outside a cached view, its 404s, and the transaction of ATOMIC_REQUESTS."""

from functools import wraps

import pytest
from django.core.cache import caches
from django.db import connection, transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.template import engines
from django.template.response import TemplateResponse
from django.test.utils import CaptureQueriesContext
from django.views.decorators.cache import cache_page
from django.views.decorators.gzip import gzip_page
from rest_framework.permissions import AllowAny
from rest_framework.response import Response
from rest_framework.throttling import AnonRateThrottle
from rest_framework.views import APIView

from shops.cache.testing import assert_cached
from shops.cache.views import CachedViewMixin, cached_view
from shops.models import Category, Shop
from tests.factories import CategoryFactory, ShopFactory
from tests.views import project
from tests.views.test_what_is_stored import count, drf_view, why_not

STOCK_MIDDLEWARE = project.MIDDLEWARE[:-1]


def page(request):
    template = engines["django"].from_string("{{ banner }}|{{ tenant }}|{{ names|join:'' }}")
    names = (shop.name for shop in Shop.objects.all())  # It can be rendered only once.
    return TemplateResponse(request, template, {"names": names})


async def async_page(request):
    return TemplateResponse(request, engines["django"].from_string("{{ banner }}"), {})


def with_banner(view):
    @wraps(view)
    def wrapper(request):
        response = view(request)
        response["X-Outer"] = "set"
        if "X-Banner" in request.headers:
            response.context_data["banner"] = request.headers["X-Banner"]
        return response

    return wrapper


@pytest.mark.parametrize("middleware", [project.MIDDLEWARE, STOCK_MIDDLEWARE])
def test_a_decorator_outside_can_edit_the_context(serve, client, settings, middleware):
    settings.MIDDLEWARE = middleware
    ShopFactory(name="Deli", category=CategoryFactory(name="north"))
    answers = []
    for view in (page, cached_view(page, shared=True)):
        serve(with_banner(view))
        got = [client.get("/it/", headers={"X-Banner": each}) for each in "ab"]
        answers.append([(each.text, each.get("ETag"), each["X-Outer"]) for each in got])

    assert answers[0] == answers[1]
    assert "outermost" in why_not(client, headers={"X-Banner": "a"})


@pytest.mark.parametrize("outer", [with_banner, gzip_page, lambda view: lambda r: view(r).render()])
def test_a_decorator_outside_that_leaves_the_context_alone_gets_hits(
    serve, client, settings, outer
):
    settings.MIDDLEWARE = STOCK_MIDDLEWARE
    ShopFactory(name="Deli")
    serve(outer(cached_view(page)))
    hit = assert_cached(client.get, "/it/")

    assert hit.text == "||Deli"
    assert client.get("/it/", headers={"If-None-Match": hit["ETag"]}).status_code == 304


@pytest.mark.parametrize("view", [cached_view(page), drf_view(lambda request: Response([1]))])
def test_djangos_own_cache_can_keep_a_cached_response(serve, client, settings, view):
    settings.MIDDLEWARE = STOCK_MIDDLEWARE
    serve(cache_page(60, cache="throttles")(view))
    assert client.get("/it/").text == client.get("/it/").text
    caches["throttles"].clear()


class Stamps(project.Tenants):
    def process_template_response(self, request, response):
        response.data["stamps"] += 1
        return response


def test_a_decorator_outside_a_drf_view_can_edit_the_data(serve, client, settings):
    settings.MIDDLEWARE = [*STOCK_MIDDLEWARE, f"{__name__}.Stamps"]
    inner = drf_view(
        lambda request: Response({"cost": 1, "stamps": 0}),
        cache_shared=True,
        authentication_classes=[],
    )

    @wraps(inner)
    def view(request):
        response = inner(request)
        if "X-Staff" not in request.headers:
            del response.data["cost"]
        return response

    serve(view)
    assert client.get("/it/").json() == {"stamps": 1}
    staff = assert_cached(client.get, "/it/", headers={"X-Staff": "1"})
    assert staff.json() == {"cost": 1, "stamps": 1}

    known = {"If-None-Match": staff["ETag"]}
    assert client.get("/it/", headers=known).json() == {"stamps": 1}
    assert client.get("/it/", headers=known | {"X-Staff": "1"}).status_code == 304


def test_a_view_with_side_effects_runs_once_for_a_decorator_outside(serve, client):
    def view(request):
        CategoryFactory()
        return page(request)

    serve(with_banner(cached_view(view)))

    assert client.get("/it/", headers={"X-Banner": "a"}).text == "a|None|"
    assert Category.objects.count() == 1


def test_a_decorator_outside_an_async_view_can_edit_the_context(serve, client):
    inner = cached_view(async_page)

    async def view(request):
        response = await inner(request)
        response.context_data["banner"] = "a"
        return response

    serve(view)
    assert [client.get("/it/").text for _ in range(2)] == ["a", "a"]
    assert "outermost" in why_not(client)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_raised_404_is_cached_until_its_row_exists(serve, client, settings, is_async):
    runs = []

    def view(request):
        runs.append(1)
        return HttpResponse(get_object_or_404(Shop).name)

    async def async_view(request):
        runs.append(1)
        if not (shop := await Shop.objects.afirst()):
            raise Http404("No Shop matches the given query.")
        return HttpResponse(shop.name)

    serve(cached_view(async_view if is_async else view, shared=True))
    settings.ROOT_URLCONF.handler404 = lambda request, exception: HttpResponse(
        f"{request.headers['X-Name']}: {exception}", status=404
    )
    for name in "ab":
        response = client.get("/it/", headers={"X-Name": name})
        assert response.status_code == 404
        assert response.text == f"{name}: No Shop matches the given query."
    assert len(runs) == 1

    ShopFactory(name="Deli")
    assert client.get("/it/").text == "Deli"


def with_initial(act, get):
    class Twice(AnonRateThrottle):
        rate, cache = "2/min", caches["throttles"]

    class Prepared(CachedViewMixin, APIView):
        permission_classes, throttle_classes = [AllowAny], [Twice]

        def initial(self, request):
            super().initial(request)
            act()

        def get(self, request):
            return get()

        def get_exception_handler(self):
            return lambda error, _: Response(status=418) if "atomic" not in str(error) else None

    Twice.cache.clear()
    return Prepared.as_view()


def sql(text):
    with connection.cursor() as cursor:
        cursor.execute(text)
        return cursor.description and cursor.fetchone()[0]


@pytest.mark.parametrize(
    "act",
    [
        lambda: list(Shop.objects.select_for_update()) or sql("SET LOCAL my.tenant = 'north'"),
        lambda: sql("SET LOCAL my.tenant = 'north'"),
        lambda: sql("SELECT set_config('my.tenant', 'north', true)"),
        transaction.atomic(lambda: sql("SET LOCAL my.tenant = 'north'")),
    ],
    ids=["select_for_update", "SET LOCAL", "set_config", "atomic"],
)
def test_with_atomic_requests_initial_shares_the_handlers_transaction(
    atomic_requests, serve, client, act
):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has neither row locks nor SET LOCAL.")
    serve(with_initial(act, lambda: Response(sql("SHOW my.tenant"))))
    answers = [client.get("/it/") for _ in range(2)]

    assert [each.data for each in answers] == ["north", "north"]
    assert "ATOMIC_REQUESTS" in answers[1].cache_cause


@pytest.mark.parametrize(
    "write",
    [
        lambda: Category.objects.create(name="new"),
        lambda: Category.objects.get_or_create(name="new"),
    ],
)
def test_with_atomic_requests_a_write_in_initial_ends_as_the_handler_does(
    atomic_requests, serve, client, write
):
    def fail():
        raise ZeroDivisionError("atomic")

    serve(with_initial(write, fail))
    with pytest.raises(ZeroDivisionError):
        client.get("/it/")
    assert not Category.objects.exists()

    serve(with_initial(write, Response))
    assert client.get("/it/").status_code == 200
    assert Category.objects.count() == 1


def test_with_atomic_requests_a_view_that_wrote_once_is_cached_again(
    atomic_requests, serve, client
):
    serve(with_initial(lambda: Category.objects.get_or_create(name="new"), Response))
    for _ in range(3):
        client.get("/it/")
        caches["throttles"].clear()

    assert "; hit" in client.get("/it/")["Cache-Status"]


def test_with_atomic_requests_an_ordinary_hit_makes_no_query(
    atomic_requests, serve, client, settings
):
    settings.MIDDLEWARE = STOCK_MIDDLEWARE
    serve(drf_view(count))
    assert_cached(client.get, "/it/")

    with CaptureQueriesContext(connection) as queries:
        client.get("/it/")
    assert not queries.captured_queries
