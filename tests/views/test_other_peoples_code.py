"""Views and middleware as projects write them answer the same with the one line added."""

import io

import pytest
from django.core.cache import caches
from django.http import FileResponse, HttpResponse
from django.test import Client
from django.utils.decorators import method_decorator
from django.views.decorators.cache import cache_control
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.decorators import api_view, authentication_classes, permission_classes
from rest_framework.permissions import AllowAny, IsAuthenticated
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView
from rest_framework.viewsets import ViewSet

from shops.cache.testing import assert_cached
from shops.cache.views import CachedViewMixin, cached_view
from tests.factories import UserFactory
from tests.views import project
from tests.views.test_what_is_stored import cache, count, drf_view, why_not  # noqa: F401


@pytest.fixture
def ticket():
    """Authentication by something that runs out with no write, as a JWT in a cookie does."""

    class Ticket(BaseAuthentication):
        user, is_valid = UserFactory(), True

        def authenticate(self, request):
            return (self.user, "ticket") if self.is_valid else None

    return Ticket


def function_view(ticket):
    return api_view()(
        authentication_classes([ticket])(permission_classes([IsAuthenticated])(lambda r: count(r)))
    )


def viewset(ticket):
    members = {"list": lambda _, request: count(request), "permission_classes": [IsAuthenticated]}
    return type("Listed", (ViewSet,), members).as_view(
        {"get": "list"}, authentication_classes=[ticket]
    )


@pytest.mark.parametrize("make", [function_view, viewset])
@pytest.mark.parametrize("shared", [False, True])
def test_the_decorator_lets_a_drf_view_authenticate_every_request(
    serve, client, ticket, make, shared
):
    serve(cached_view(make(ticket), shared=shared))
    assert_cached(client.get, "/it/", headers={"Authorization": "Bearer a"})
    assert_cached(client.get, "/it/")

    ticket.is_valid = False

    assert client.get("/it/").status_code == 403


def test_a_drf_view_behind_another_decorator_keeps_both_and_is_not_cached(serve, client, ticket):
    serve(cached_view(cache_control(private=True)(function_view(ticket))))

    assert "CachedViewMixin" in why_not(client)
    assert client.get("/it/")["Cache-Control"] == "private"


def test_the_decorator_on_a_drf_handler_answers_uncached(serve, client):
    class Listed(APIView):
        permission_classes = [AllowAny]

        @method_decorator(cached_view)
        def get(self, request):
            return Response([1])

    serve(Listed.as_view())

    assert client.get("/it/").json() == [1]
    assert "CachedViewMixin" in why_not(client)


def test_rows_that_a_throttle_loaded_are_part_of_the_key(serve, client):
    class ByPlan(BaseThrottle):
        def allow_request(self, request, view):
            return request.user.has_perm("shops.view_shop") or True

    client.force_login(user := UserFactory())
    user.user_permissions.set(user.user_permissions.model.objects.filter(codename="add_shop"))
    serve(
        drf_view(
            lambda request: Response(request.user.has_perm("shops.add_shop")),  # With no query.
            throttle_classes=[ByPlan],
            authentication_classes=[SessionAuthentication],
        )
    )
    assert assert_cached(client.get, "/it/").data is True

    user.user_permissions.clear()

    assert client.get("/it/").data is False


def test_a_header_set_for_one_request_is_not_stored_for_the_next(serve, client):
    class Names(BaseThrottle):
        def allow_request(self, request, view):
            if "X-Key" in request.headers:
                view.headers["X-Account"] = request.headers["X-Key"]
            return True

    serve(drf_view(count, throttle_classes=[Names], cache_shared=True))

    assert client.get("/it/", headers={"X-Key": "mine"})["X-Account"] == "mine"
    assert "X-Account" not in assert_cached(client.get, "/it/")


@pytest.mark.parametrize(
    "odd",
    [
        {"CONTENT_TYPE": "text/plain; charset=latin-1"},
        {"HTTP_X_FORWARDED_HOST": "elsewhere"},
        {"HTTP_X_FORWARDED_PORT": "1"},
        {"SERVER_PORT": "1"},
    ],
)
def test_one_caller_cannot_choose_what_a_shared_entry_says(cache, odd):  # noqa: F811
    def view(request):
        forwarded = [request.headers.get(f"X-Forwarded-{each}") for each in ("Host", "Port")]
        return HttpResponse(f"{request.GET['q']} {forwarded} {request.get_port()}")

    cache(view, shared=True)
    Client(HTTP_HOST="a").get("/it/?q=%C3%A9", **odd)

    assert Client(HTTP_HOST="a").get("/it/?q=%C3%A9").text == "é [None, None] 80"


def test_a_request_with_a_chunked_body_is_not_cached(cache, client):  # noqa: F811
    cache(count)
    assert "has a body" in why_not(client, headers={"Transfer-Encoding": "chunked"})


def test_what_the_web_server_says_of_a_caller_reaches_no_other(cache):  # noqa: F811
    cache(lambda request: HttpResponse(request.META["CLIENT_DN"]))
    assert [Client(CLIENT_DN=name).get("/it/").text for name in "ab"] == ["a", "b"]


def test_a_handler_can_print_its_headers(cache, client):  # noqa: F811
    cache(lambda request: HttpResponse(str(request.headers)))
    assert "'X-Name': 'a'" in client.get("/it/", headers={"X-Name": "a"}).text


def test_whether_djangos_cache_had_a_key_before_the_handler_is_in_the_key(serve, client):
    def view(request):
        request.is_closed = "closed" in caches["throttles"]
        return inner(request)

    inner = cached_view(lambda request: HttpResponse(request.is_closed))
    serve(view)
    assert_cached(client.get, "/it/")

    caches["throttles"].set("closed", 1)
    assert client.get("/it/").text == "True"
    caches["throttles"].clear()


def test_a_download_with_its_own_etag_is_left_alone(cache, client):  # noqa: F811
    cache(lambda request: FileResponse(io.BytesIO(b"file"), headers={"ETag": '"a"'}))
    assert client.get("/it/", headers={"If-None-Match": '"a"'}).getvalue() == b"file"


def test_a_hit_has_the_reason_and_the_flags_that_the_view_set(cache, client):  # noqa: F811
    def view(request):
        response = HttpResponse(reason="Fine")
        response.do_not_minify = True
        return response

    cache(view)
    hit = assert_cached(client.get, "/it/")
    assert (hit.reason_phrase, hit.do_not_minify) == ("Fine", True)


def envelope(get_response):
    def middleware(request):
        response = get_response(request)
        if isinstance(response, Response):
            response.data = {"result": response.data}
            response._is_rendered = False
            response.render()
        return response

    return middleware


@pytest.mark.parametrize("others", [project.MIDDLEWARE, project.MIDDLEWARE[:-1]])
@pytest.mark.parametrize(("shared", "status"), [(True, 200), (False, 404)])
def test_middleware_can_edit_the_data_and_render_it_again(
    serve, client, settings, others, shared, status
):
    settings.MIDDLEWARE = [*others, f"{__name__}.envelope"]
    serve(drf_view(lambda request: Response({"code": 1}, status), cache_shared=shared))

    miss, hit = client.get("/it/"), assert_cached(client.get, "/it/")

    assert miss.content == hit.content == b'{"result":{"code":1}}'
    if status == 200:
        assert client.get("/it/", headers={"If-None-Match": hit["ETag"]}).status_code == 304


def test_a_renderers_envelope_is_not_doubled_by_a_dispatch_that_reads_the_data(serve, client):
    class Envelope(JSONRenderer):
        def render(self, data, *args):
            return super().render({"result": data}, *args)

    class Logged(CachedViewMixin, APIView):
        permission_classes, renderer_classes = [AllowAny], [Envelope]

        def get(self, request):
            return Response([1, 2])

        def dispatch(self, request):
            response = super().dispatch(request)
            response["X-Count"] = len(response.data)
            return response

    serve(Logged.as_view())
    assert [client.get("/it/").json() for _ in range(3)] == [{"result": [1, 2]}] * 3
