"""Which responses are stored and shared, for the mixin and the decorator."""

import time

import pytest
from django.contrib import messages
from django.contrib.auth.models import Permission
from django.core.cache import caches
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, connection, transaction
from django.http import HttpResponse, StreamingHttpResponse
from django.middleware.csrf import get_token
from django.test import Client
from django.utils import translation
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.clickjacking import xframe_options_exempt
from rest_framework.authentication import SessionAuthentication
from rest_framework.decorators import action
from rest_framework.permissions import AllowAny
from rest_framework.response import Response
from rest_framework.test import APIClient
from rest_framework.throttling import AnonRateThrottle
from rest_framework.views import APIView
from rest_framework.viewsets import ViewSet

from shops.cache import cached
from shops.cache.engine.flights import Flights
from shops.cache.reads import trail
from shops.cache.testing import assert_cached
from shops.cache.views import CachedViewMixin, cached_view
from shops.models import Category, Shop
from tests.factories import ShopFactory, UserFactory
from tests.views import project


def drf_view(get, **members):
    members = {"permission_classes": [AllowAny], "get": lambda _, request: get(request)} | members
    return type("Counted", (CachedViewMixin, APIView), members).as_view()


@pytest.fixture(params=["mixin", "decorator"])
def cache(request, serve):
    """Serves a function from a request to a response, by either way of caching it."""
    if request.param == "mixin":
        return lambda view, shared=False: serve(drf_view(view, cache_shared=shared))
    return lambda view, shared=False: serve(cached_view(view, shared=shared))


def count(request):
    return HttpResponse(str(Shop.objects.count()))


def doing(act):
    def view(request):
        response = count(request)
        result = act(request, response)
        return result if isinstance(result, HttpResponse | StreamingHttpResponse) else response

    return view


def why_not(client, **options):
    with pytest.raises(AssertionError, match="not cached") as failure:
        assert_cached(client.get, "/it/", **options)
    return str(failure.value)


def test_a_hit_makes_no_query_of_its_own_and_gives_304_until_a_write(cache, client):
    cache(count)
    known = {"If-None-Match": assert_cached(client.get, "/it/")["ETag"]}

    assert client.get("/it/", headers=known).status_code == 304
    ShopFactory()
    assert client.get("/it/", headers=known).content == b"1"


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda _, response: response.set_cookie("a", "b"), "sets a cookie"),
        (lambda request, _: request.session.update({"a": 1}), "changes the session"),
        (lambda request, _: messages.info(request, "hello"), "messages"),
        (lambda request, _: list(messages.get_messages(request)), "messages"),
        (lambda request, _: get_token(request), "CSRF token"),
        (
            lambda request, _: setattr(getattr(request, "_request", request), "_csp_nonce", "n"),
            "CSP",
        ),
        (lambda *_: translation.activate("de"), "language"),
        (lambda *_: StreamingHttpResponse(["a"]), "streams"),
        (lambda *_: HttpResponse(headers={"Cache-Control": "No-Store"}), "no-store"),
        (lambda *_: HttpResponse(bytes(2**20 + 1)), "over 1 MB"),
        (lambda *_: HttpResponse(status=202), "202"),
        (lambda *_: Category.objects.update(name="north"), "writes"),
        (lambda *_: caches["throttles"].get("a"), "Django's cache"),
        (lambda request, _: request.headers.get("X-Request-Id"), "X_REQUEST_ID"),
    ],
)
def test_a_response_that_cannot_be_replayed_is_not_stored(cache, client, act, cause):
    cache(doing(act))
    with translation.override("en"):
        assert cause in why_not(client)


@pytest.mark.parametrize(
    "read",
    [
        lambda request: request.user.pk,
        lambda request: request.session.get("a"),
        lambda request: request.COOKIES.get("a"),
        lambda request: request.META["REMOTE_ADDR"],
        lambda request: request.META.get("HTTP_X_PLAN"),
        lambda request: "X-Plan" in request.headers,
        lambda request: dict(request.headers),
        lambda request: request.environ.get("HTTP_AUTHORIZATION"),
        lambda request: getattr(request, "_request", request).user.pk,
    ],
)
def test_a_shared_view_that_reads_its_caller_is_not_stored(cache, client, read):
    cache(doing(lambda request, _: read(request)), shared=True)
    assert "It is shared, but reads" in why_not(client)


def test_a_shared_view_that_finds_no_credentials_is_not_stored(serve, client):
    serve(drf_view(lambda request: Response(request.auth is None), cache_shared=True))
    assert "request.auth" in why_not(client)


def test_only_a_shared_entry_reaches_another_caller(cache, client):
    other = Client(REMOTE_ADDR="127.0.0.2")
    for shared in (False, True):
        cache(lambda request: HttpResponse(request.build_absolute_uri()), shared=shared)
        assert_cached(client.get, "/it/")
        assert ("; hit" in other.get("/it/")["Cache-Status"]) == shared


def test_request_ids_and_conditions_make_no_second_entry(cache, client):
    cache(count)
    client.get("/it/", headers={"X-Request-Id": "1"})
    again = client.get("/it/", headers={"X-Request-Id": "2", "If-None-Match": '"old"'})
    assert "; hit" in again["Cache-Status"]


def test_a_waiter_is_not_given_a_load_that_turned_out_to_be_one_callers(cache, spawn, pause):
    class Handler:
        def get(self, request):
            return HttpResponse(request.headers["X-Name"])

    loading, waiting = pause(Handler, "get"), pause(Flights, "_follow", before=True)
    Flights._follow = staticmethod(Flights._follow)
    cache(Handler().get, shared=True)
    first = spawn(lambda: Client().get("/it/", headers={"X-Name": "first"}))
    loading.reached()
    second = spawn(lambda: Client().get("/it/", headers={"X-Name": "second"}))
    waiting.reached()
    waiting.open()
    loading.open()

    assert (first.result().content, second.result().content) == (b"first", b"second")


def test_a_plain_view_is_not_cached_for_a_request_with_credentials(serve, client):
    serve(cached_view(count))
    assert "Authorization" in why_not(client, headers={"Authorization": "Bearer a"})


def test_what_djangos_cache_or_a_cached_function_said_before_the_handler_is_in_the_key(
    serve, client
):
    @cached
    def first_name():
        return Shop.objects.get().name

    def view(request):
        request.said = caches["throttles"].get("plan"), first_name()
        return inner(request)

    inner = cached_view(lambda request: HttpResponse(repr(request.said)), shared=True)
    ShopFactory(name="old")
    serve(view)
    assert_cached(client.get, "/it/")

    caches["throttles"].set("plan", "gold")
    assert client.get("/it/").content == b"('gold', 'old')"
    Shop.objects.update(name="new")
    assert client.get("/it/").content == b"('gold', 'new')"
    caches["throttles"].clear()


def test_a_request_that_reads_too_much_first_loses_no_row_and_is_not_cached(
    serve, client, monkeypatch
):
    monkeypatch.setattr(trail, "MAX_ROWS", 3)
    ShopFactory.create_batch(12)
    inner = cached_view(lambda request, names: HttpResponse(len(names)))
    serve(lambda request: inner(request, [shop.name for shop in Shop.objects.iterator(2)]))

    assert "Read less" in why_not(client)
    assert client.get("/it/").content == b"12"


def test_a_throttle_counts_hits_and_does_not_stop_caching(serve, client):
    class Thrice(AnonRateThrottle):
        rate, cache = "3/min", caches["throttles"]

    serve(drf_view(count, throttle_classes=[Thrice]))
    assert_cached(client.get, "/it/")
    assert [client.get("/it/").status_code for _ in range(2)] == [200, 429]
    Thrice.cache.clear()


def test_a_view_that_authenticates_late_is_not_cached(serve, client):
    serve(drf_view(count, perform_authentication=lambda *_: None))
    assert "authenticates inside" in why_not(client)


def test_a_subclass_or_one_action_can_opt_out(serve, client):
    class Shops(CachedViewMixin, ViewSet):
        permission_classes = [AllowAny]

        def list(self, request):
            return count(request)

        @action(detail=False, cache_enabled=False)
        def live(self, request):
            return count(request)

    class Live(Shops):
        cache_enabled = False

    serve(Shops.as_view({"get": "list"}))
    assert_cached(client.get, "/it/")
    for view in (
        Live.as_view({"get": "list"}),
        Shops.as_view({"get": "live"}, **Shops.live.kwargs),
    ):
        serve(view)
        assert "opted out" in why_not(client)


def test_an_opt_out_for_some_callers_is_not_skipped_by_a_shared_hit(serve, client):
    view = drf_view(
        count,
        cache_shared=True,
        cache_enabled=property(lambda self: not self.request.user.is_staff),
    )
    serve(view)
    assert "request.user" in why_not(client)


def test_a_lifetime_bounds_an_entry_and_accepts_djangos_cache(serve, client, monkeypatch):
    view = doing(lambda *_: caches["throttles"].get("a"))
    for each in (cached_view(view, lifetime_s=60), drf_view(view, cache_lifetime_s=60)):
        serve(each)
        assert_cached(client.get, "/it/")
        with monkeypatch.context() as patch:
            later = time.time() + 61
            for module in ("engine.reader", "engine.read"):
                patch.setattr(f"shops.cache.{module}.time", lambda later=later: later)
            assert "rebuilt" in client.get("/it/")["Cache-Status"]


def test_data_edited_after_the_handler_is_edited_on_a_hit_too(serve, client):
    class Edited(CachedViewMixin, APIView):
        permission_classes = [AllowAny]

        def get(self, request):
            self.total = Shop.objects.count()
            return Response({})

        def finalize_response(self, request, response, *args, **kwargs):
            response.data["total"] = self.total
            return super().finalize_response(request, response, *args, **kwargs)

        def dispatch(self, request, *args, **kwargs):
            response = super().dispatch(request, *args, **kwargs)
            response.data["id"] = request.headers["X-Request-Id"]
            return response

    serve(Edited.as_view())
    answers = [client.get("/it/", headers={"X-Request-Id": each}) for each in "ab"]

    assert [each.json() for each in answers] == [{"total": 0, "id": "a"}, {"total": 0, "id": "b"}]
    assert "; hit" in answers[1]["Cache-Status"]


def test_a_class_based_view_can_be_decorated_by_its_method(serve, client):
    @method_decorator([cached_view, xframe_options_exempt], name="dispatch")
    class Count(View):
        def get(self, request):
            return count(request)

    serve(Count.as_view())
    assert "X-Frame-Options" not in assert_cached(client.get, "/it/")


def test_two_views_from_one_factory_have_their_own_entries(serve, client):
    def make(text):
        return cached_view(lambda request: HttpResponse(text), shared=True)

    views = {name: make(name) for name in ("staff", "public")}
    serve(lambda request: views[request.headers["X-Role"]](request))

    for name in views:
        assert assert_cached(client.get, "/it/", headers={"X-Role": name}).text == name


def test_a_lost_database_is_a_503_for_what_is_not_cached(cache, client):
    def fail(*_):
        raise OperationalError("gone")

    cache(doing(fail))
    response = client.get("/it/")
    assert (response.status_code, response["Retry-After"]) == (503, "1")


@pytest.mark.parametrize("method", ["get", "post"])
def test_with_atomic_requests_a_handler_that_fails_is_rolled_back(atomic_requests, serve, method):
    def fail(*_):
        ShopFactory()
        raise ZeroDivisionError

    for view in (cached_view(fail), drf_view(fail, post=fail)):
        serve(view)
        with pytest.raises(ZeroDivisionError):
            getattr(Client(), method)("/it/")
    assert not Shop.objects.exists()


def test_a_view_exempt_from_atomic_requests_stays_so(atomic_requests, serve, client):
    serve(
        transaction.non_atomic_requests(
            cached_view(lambda _: HttpResponse(connection.in_atomic_block))
        )
    )
    assert {client.get("/it/").text, client.post("/it/").text} == {"False"}


def test_with_atomic_requests_a_cached_call_in_the_handler_can_still_be_invalidated(
    atomic_requests, cache, client
):
    outside = ["old"]
    weather = cached(lambda: outside[0])
    cache(lambda request: HttpResponse(weather()))
    assert_cached(client.get, "/it/")

    outside[0] = "new"
    weather.invalidate()

    assert client.get("/it/").text == "new"


def test_inside_a_transaction_it_says_which_test_case_to_use(cache, client):
    cache(count)
    with transaction.atomic():
        assert "TransactionTestCase" in why_not(client)


def test_a_forced_user_is_part_of_the_key(serve):
    serve(drf_view(lambda request: Response(request.user.username)))
    client = APIClient()
    for user in UserFactory.create_batch(2):
        client.force_authenticate(user)
        assert assert_cached(client.get, "/it/").data == user.username


@pytest.mark.parametrize("middleware", [project.MIDDLEWARE[1:], project.MIDDLEWARE[::-1][-2:]])
def test_without_the_middleware_first_nothing_is_cached_and_check_says_so(
    cache, settings, middleware
):
    settings.MIDDLEWARE = middleware
    cache(count)

    assert "RecordReads" in why_not(Client())
    assert "shopcache.W007" in [message.id for message in run_checks()]


def test_the_mixin_must_come_before_the_view():
    with pytest.raises(ImproperlyConfigured, match="first"):
        type("Late", (APIView, CachedViewMixin), {})


def test_rights_that_a_permission_class_loaded_are_part_of_the_key(serve, client):
    class LoadsRights(AllowAny):
        def has_permission(self, request, view):
            return request.user.has_perm("shops.view_shop")

    user = UserFactory()
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_shop", "add_shop"]))
    client.force_login(user)
    serve(
        drf_view(
            lambda request: Response(request.user.has_perm("shops.add_shop")),  # With no query.
            permission_classes=[LoadsRights],
            authentication_classes=[SessionAuthentication],
        )
    )
    assert assert_cached(client.get, "/it/").data is True

    user.user_permissions.remove(Permission.objects.get(codename="add_shop"))

    assert client.get("/it/").data is False
