"""Authentication, middleware and transactions as real projects set them up."""

# ruff: noqa: F811

import copy
from functools import wraps
from itertools import count as numbers
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.db import connection
from django.db.transaction import non_atomic_requests
from django.http import HttpResponse, HttpResponseRedirect
from django.test import AsyncClient, Client
from django.urls import get_script_prefix, set_script_prefix
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from rest_framework.authentication import BaseAuthentication
from rest_framework.decorators import api_view, permission_classes
from rest_framework.permissions import AllowAny
from rest_framework.response import Response
from rest_framework.test import APIClient

from shops.cache.testing import assert_cached
from shops.cache.views import cached_view
from shops.models import Category
from tests.factories import UserFactory
from tests.views import project
from tests.views.test_around_the_handler import STOCK_MIDDLEWARE, page
from tests.views.test_what_is_stored import cache, count, drf_view, why_not  # noqa: F401


@pytest.fixture(params=["wsgi", "asgi"])
def send(request):
    """Each request comes from a new visitor, with no cookies."""
    if request.param == "wsgi":
        return lambda method, **options: getattr(Client(), method)("/it/", **options)

    async def send_async(method, **options):
        return await getattr(AsyncClient(), method)("/it/", **options)

    return async_to_sync(send_async)


class Early:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        Early.act(request)
        return self.get_response(request)


@pytest.fixture
def before(settings, monkeypatch):
    """`before(act)` has middleware do that to each request."""
    settings.MIDDLEWARE = [*STOCK_MIDDLEWARE, f"{__name__}.Early"]
    return lambda act: monkeypatch.setattr(Early, "act", act, raising=False)


def with_roles(user, roles):
    user.roles = roles
    return user


@pytest.mark.parametrize(
    ("identify", "roles_of"),
    [
        (lambda roles: (User.objects.get(), {"roles": roles}), lambda r: r.auth["roles"]),
        (
            lambda roles: (User.objects.get(), SimpleNamespace(roles=roles, now=timezone.now())),
            lambda r: r.auth.roles,
        ),
        (lambda roles: (with_roles(User.objects.get(), roles), None), lambda r: r.user.roles),
        (
            lambda roles: (SimpleLazyObject(lambda: with_roles(User.objects.get(), roles)), None),
            lambda r: r.user.roles,
        ),
        (
            lambda roles: (SimpleNamespace(pk=1, ldap=SimpleNamespace(roles=roles)), None),
            lambda r: r.user.ldap.roles,
        ),
    ],
    ids=["claims", "token", "user", "lazy user", "user that is no row"],
)
def test_rights_that_another_service_takes_away_end_at_once(serve, send, identify, roles_of):
    class Introspection(BaseAuthentication):
        def authenticate(self, request):
            return identify(list(granted))

    UserFactory()
    granted = ["admin"]
    serve(drf_view(lambda r: Response(roles_of(r)), authentication_classes=[Introspection]))
    assert assert_cached(send, "get").json() == ["admin"]

    granted.clear()
    assert send("get").json() == []


def test_a_user_that_refers_to_its_request_is_cached(cache, send, before):
    ids = numbers()
    before(lambda request: setattr(request.user, "request", request))
    cache(count)
    assert_cached(lambda: send("get", headers={"X-Request-Id": str(next(ids))}))


def test_new_visitors_do_not_get_each_others_cookie(cache, send, before):
    ids = numbers()
    before(lambda request: request.COOKIES.setdefault("visitor", str(next(ids))))
    cache(lambda request: HttpResponse(request.COOKIES["visitor"]))
    assert [send("get").text for _ in range(2)] == ["0", "1"]


def test_a_shared_view_is_cached_although_middleware_renews_the_session(cache, client, before):
    before(lambda request: request.session.set_expiry(600))
    cache(count, shared=True)
    assert "sessionid" in client.get("/it/").cookies
    assert "sessionid" in assert_cached(client.get, "/it/").cookies


def test_a_shared_entry_follows_the_prefix_of_its_links(cache, client, before):
    before(lambda request: set_script_prefix(request.headers["X-Forwarded-Prefix"]))
    cache(lambda request: HttpResponse(get_script_prefix()), shared=True)
    try:
        for prefix in ("/a/", "/b/"):
            assert client.get("/it/", headers={"X-Forwarded-Prefix": prefix}).text == prefix
    finally:
        set_script_prefix("/")


def test_a_handler_may_copy_its_request(serve, send, before):
    def view(request):
        twin = copy.copy(request)
        twin.plan, twin.preview = f"{twin.plan}!", True
        return HttpResponse(twin.plan + request.plan)

    before(lambda request: setattr(request, "plan", request.headers["X-Plan"]))
    serve(cached_view(view, shared=True))
    for plan in "ab":
        assert assert_cached(send, "get", headers={"X-Plan": plan}).text == f"{plan}!{plan}"


def test_a_redirect_is_made_afresh_since_its_link_may_expire(cache, client):
    links = iter(["/first/", "/second/"])
    cache(lambda request: HttpResponseRedirect(next(links)))
    assert [client.get("/it/").url for _ in range(2)] == ["/first/", "/second/"]


def test_no_content_is_cached_with_no_content_type(serve, client):
    serve(drf_view(lambda request: Response()))
    hit = assert_cached(client.get, "/it/")
    assert (hit.status_code, hit.get("Content-Type"), hit.data) == (200, None, None)


@pytest.mark.parametrize("make", [cached_view, lambda view: drf_view(view, post=view)])
def test_with_atomic_requests_a_post_has_its_outer_decorators_in_the_transaction(
    atomic_requests, serve, send, make
):
    inner = make(lambda *_: HttpResponse(str(len(connection.savepoint_ids))))

    @wraps(inner)
    def charged(request):
        Category.objects.create(name="charge")
        raise ZeroDivisionError(inner(request).text)

    serve(charged)
    with pytest.raises(ZeroDivisionError, match="0"):
        send("post")
    assert not Category.objects.exists()


def test_the_decorator_keeps_what_others_have_set_on_a_drf_view(atomic_requests, serve, send):
    @non_atomic_requests
    @api_view(["GET", "POST"])
    @permission_classes([AllowAny])
    def view(request):
        return Response(connection.in_atomic_block)

    view.schema_note, view.login_required = "kept", True
    serve(cached := cached_view(view))

    assert (cached.schema_note, cached.login_required) == ("kept", True)
    assert assert_cached(send, "get").json() is send("post").json() is False


class AsyncBanner(project.Tenants):
    async def process_template_response(self, request, response):
        response.context_data["banner"] = "async"
        return response


def test_template_middleware_may_be_async(serve, send, settings):
    settings.MIDDLEWARE = [*STOCK_MIDDLEWARE, f"{__name__}.AsyncBanner"]
    serve(cached_view(page))
    assert assert_cached(send, "get").text == "async||"


class StatefulBanner(Early):
    def __call__(self, request):
        self.banner = request.headers["X-Banner"]
        return self.get_response(request)

    def process_template_response(self, request, response):
        (response.context_data or response.data)["banner"] = self.banner
        return response


@pytest.mark.parametrize("is_drf", [False, True])
def test_template_middleware_may_keep_state_on_itself(serve, client, settings, is_drf):
    settings.MIDDLEWARE = [*STOCK_MIDDLEWARE, f"{__name__}.StatefulBanner"]
    as_drf = drf_view(lambda request: Response({}), cache_shared=True)
    serve(as_drf if is_drf else cached_view(page, shared=True))
    for banner in ("first", "second"):
        assert banner in client.get("/it/", headers={"X-Banner": banner}).text
    assert "StatefulBanner" in why_not(client, headers={"X-Banner": "a"})


@pytest.mark.parametrize("name", ["_user", "_auth"])
def test_a_shared_view_that_reads_its_caller_privately_is_not_stored(serve, client, name):
    serve(drf_view(lambda request: Response(str(getattr(request, name))), cache_shared=True))
    assert f"request.{name}" in why_not(client)


def test_a_forced_user_is_cached_although_the_handler_fills_its_caches(serve):
    client = APIClient()
    client.force_authenticate(UserFactory())
    serve(drf_view(lambda request: Response(vars(request.user).setdefault("_perm_cache", []))))
    assert_cached(client.get, "/it/")
