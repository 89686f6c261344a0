"""The mixin gives the answers that the same view gives without it."""

import base64
from functools import cached_property
from pathlib import Path

import pytest
import rest_framework
from django.conf import global_settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.mixins import LoginRequiredMixin
from django.contrib.auth.models import User
from django.core.cache.backends.locmem import LocMemCache
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, connection, transaction
from django.db.models import Prefetch, Value
from django.urls import clear_url_caches, include, path
from django.utils.decorators import method_decorator
from django.views.decorators.cache import cache_control
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import authentication, filters, permissions, throttling, versioning
from rest_framework.decorators import action
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.generics import GenericAPIView, RetrieveAPIView, RetrieveUpdateAPIView
from rest_framework.response import Response
from rest_framework.routers import DefaultRouter
from rest_framework.settings import api_settings
from rest_framework.views import APIView
from rest_framework.viewsets import ModelViewSet

from shops.cache import Unavailable
from shops.cache.views import CachedRetrieveMixin
from tests.zoo.declarations import BookSerializer, book_cache, serializer, sign_cache
from tests.zoo.factories import BookFactory
from tests.zoo.models import Book, Review, Sign

pytestmark = [pytest.mark.usefixtures("zoo"), pytest.mark.urls(__name__)]
urlpatterns = []


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"ann:{password}".encode()).decode()}


ANN = basic("right")


class Plain(RetrieveUpdateAPIView):
    queryset = Book.objects.all()
    serializer_class = BookSerializer


class Cached(CachedRetrieveMixin, RetrieveUpdateAPIView):
    cache = book_cache


@pytest.fixture
def stock_settings(settings, monkeypatch):
    """Those of a new project, in place of the site's. DRF copies some to its classes on import."""
    settings.REST_FRAMEWORK = {}
    stock_templates = Path(rest_framework.__file__).with_name("templates")
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"DIRS": [stock_templates]}]
    settings.AUTHENTICATION_BACKENDS = global_settings.AUTHENTICATION_BACKENDS
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if name.startswith("django.")]
    monkeypatch.setattr(APIView, "permission_classes", api_settings.DEFAULT_PERMISSION_CLASSES)
    stock = api_settings.DEFAULT_AUTHENTICATION_CLASSES
    monkeypatch.setattr(APIView, "authentication_classes", stock)
    monkeypatch.setattr(GenericAPIView, "pagination_class", None)


@pytest.fixture(autouse=True)
def books(zoo, stock_settings):
    """Emma, which is in, and Persuasion, which is out. Both are cached."""
    User.objects.create_user("ann", password="right")
    Review.objects.create(book=BookFactory(pk=1), stars=5)
    BookFactory(pk=2, title="Persuasion", copies=0)
    book_cache.get_many([1, 2])


@pytest.fixture
def mount():
    def run(view, route="<pk>/"):
        urlpatterns[:] = [path(route, view.as_view() if isinstance(view, type) else view)]
        clear_url_caches()

    return run


@pytest.fixture
def dispatches(monkeypatch):
    """The requests that went through DRF's dispatch."""
    seen, initial = [], APIView.initial

    def noting(view, request, *args, **kwargs):
        seen.append(request)
        initial(view, request, *args, **kwargs)

    monkeypatch.setattr(APIView, "initial", noting)
    return seen


def variant(base, *mixins, **members):
    return type("Variant", (*mixins, base), members)


def answer(response):
    headers = ("Content-Type", "Allow", "Location", "WWW-Authenticate", "Cache-Control")
    varies = "Accept" in response.get("Vary", "")
    return response.status_code, response.content, varies, *map(response.get, headers)


class OnlyIn(permissions.BasePermission):
    def has_object_permission(self, request, view, book):
        return book.copies > 0


class OnlyInFilter(filters.BaseFilterBackend):
    def filter_queryset(self, request, queryset, view):
        return queryset.filter(copies__gt=0)


class NeedsAKey(authentication.BaseAuthentication):
    def authenticate(self, request):
        raise AuthenticationFailed


class OnlyVersionTwo(versioning.QueryParameterVersioning):
    def determine_version(self, request, *args, **kwargs):
        raise AuthenticationFailed


class Guarded:
    @classmethod
    def as_view(cls):
        return login_required(super().as_view())


def redact(view, request, *args, **kwargs):
    response = super(type(view), view).retrieve(request, *args, **kwargs)
    del response.data["copies"]
    return response


def only_in(view):
    return Book.objects.filter(copies__gt=0)


VIEWS = {
    "open": {},
    "signed in": {"permission_classes": [permissions.IsAuthenticated]},
    "admins": {"permission_classes": [permissions.IsAdminUser]},
    "model permissions": {"permission_classes": [permissions.DjangoModelPermissionsOrAnonReadOnly]},
    "object permission": {"permission_classes": [OnlyIn]},
    "composed permission": {"permission_classes": [permissions.IsAdminUser | OnlyIn]},
    "get_permissions": {
        "get_permissions": lambda view: [OnlyIn()] if view.request.user.is_anonymous else []
    },
    "cached property": {
        "permission_classes": cached_property(lambda view: [OnlyIn] * view.request.user.is_active)
    },
    "own authentication": {"authentication_classes": [NeedsAKey]},
    "versioning": {"versioning_class": OnlyVersionTwo},
    "no head": {"http_method_names": ["get"]},
    "narrowed queryset": {"queryset": Book.objects.filter(copies__gt=0)},
    "empty queryset": {"queryset": Book.objects.none()},
    "get_queryset": {"get_queryset": only_in},
    "queryset property": {"queryset": property(only_in)},
    "filter backend": {"filter_backends": [OnlyInFilter]},
    "search": {"filter_backends": [filters.SearchFilter], "search_fields": ["title"]},
    "lookup_field": {"lookup_field": "copies", "lookup_url_kwarg": "pk"},
    "narrowed prefetch": {
        "queryset": Book.objects.prefetch_related(Prefetch("reviews", Review.objects.none()))
    },
    "another serializer": {"get_serializer_class": lambda view: serializer(Book, "title")},
    "edited data": {"retrieve": redact},
}
REQUESTS = [
    ("GET", "/1/", {}),
    ("GET", "/2/", {}),
    ("GET", "/3/", {}),
    ("GET", "/x/", {}),
    ("HEAD", "/1/", {}),
    ("GET", "/2/", ANN),
    ("GET", "/1/", basic("wrong")),
    ("GET", "/2/?search=Emma", {}),
    ("GET", "/1/?format=xml", {}),
    ("GET", "/1/", {"Accept": "text/csv"}),
    ("GET", "/1/", {"Accept": "application/json; indent=2"}),
]


@pytest.fixture
def compare(client, mount):
    def run(plain, cached):
        answers = []
        for view in (plain, cached):
            mount(view)
            responses = (client.generic(verb, url, headers=sent) for verb, url, sent in REQUESTS)
            answers.append(list(map(answer, responses)))
        for request, expected, got in zip(REQUESTS, *answers, strict=True):
            assert got == expected, request

    return run


@pytest.mark.parametrize("name", VIEWS)
def test_the_cache_changes_no_answer(compare, name):
    compare(variant(Plain, **VIEWS[name]), variant(Cached, **VIEWS[name]))


@pytest.mark.parametrize("guard", [LoginRequiredMixin, Guarded])
def test_a_guard_among_the_bases_acts_on_a_hit(compare, guard):
    plain = variant(Plain, guard)
    compare(plain, variant(Cached, guard))
    compare(plain, variant(plain, CachedRetrieveMixin, cache=book_cache))


@pytest.mark.parametrize("name", ["dispatch", "get"])
@pytest.mark.parametrize("decorator", [login_required, cache_control(max_age=5)])
def test_a_decorated_method_acts_on_a_hit(compare, decorator, name):
    decorate = method_decorator(decorator, name)
    compare(decorate(variant(Plain)), decorate(variant(Cached)))


def test_a_decorated_view_function_acts_on_a_hit(compare):
    compare(login_required(Plain.as_view()), login_required(Cached.as_view()))


def test_arguments_of_as_view_act_on_a_hit(compare):
    compare(*(view.as_view(permission_classes=[OnlyIn]) for view in (Plain, Cached)))


class Envelope:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        return self.get_response(request)

    def process_template_response(self, request, response):
        response.data = {"result": response.data}
        return response


def test_middleware_that_edits_the_data_acts_on_a_hit(compare, settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.Envelope"]
    compare(Plain, Cached)


def test_with_no_anonymous_user_model_permissions_refuse_a_hit(compare, settings):
    settings.REST_FRAMEWORK = {"UNAUTHENTICATED_USER": None}
    compare(*(variant(view, **VIEWS["model permissions"]) for view in (Plain, Cached)))


def test_a_throttle_counts_hits_and_misses_alike(client, mount):
    rules = {"rate": "3/day", "cache": LocMemCache("throttle", {})}
    mount(variant(Cached, throttle_classes=[variant(throttling.AnonRateThrottle, **rules)]))
    assert [client.get(f"/{pk}/").status_code for pk in (1, 3, 1, 1)] == [200, 404, 200, 429]


def test_a_policy_changed_after_start_up_acts_on_a_hit(client, mount):
    view = variant(Cached)
    mount(view)
    assert client.get("/1/").status_code == 200
    view.permission_classes = [permissions.IsAuthenticated]
    assert client.get("/1/").status_code == 403


def test_ordinary_views_take_the_short_cut_and_make_no_query(
    client, mount, dispatches, django_assert_num_queries
):
    client.force_login(User.objects.get())
    described = extend_schema(summary="A book")
    for view in [
        Cached,
        described(variant(Cached)),
        extend_schema_view(get=described)(variant(Cached)),
        variant(Cached, **VIEWS["model permissions"]),
        variant(Cached, **VIEWS["search"]),
        variant(Cached, queryset=Book.objects.select_related("author").order_by("title")),
        variant(Cached, perform_update=redact, get_serializer_context=lambda view: {}),
    ]:
        mount(view)
        with django_assert_num_queries(0):
            response = client.get("/1/")
        assert "; hit;" in response["Cache-Status"]
    assert dispatches == []


@pytest.mark.parametrize("name", ["signed in", "object permission", "get_queryset"])
def test_a_guarded_view_still_answers_from_the_cache(client, mount, name):
    mount(variant(Cached, **VIEWS[name]))
    assert "; hit;" in client.get("/1/", headers=ANN)["Cache-Status"]


def test_a_queryset_that_changes_the_payload_is_not_cached(client, mount):
    for rows in [Book.objects.annotate(mine=Value(1)), Book.objects.using("default")]:
        mount(variant(Cached, queryset=rows))
        assert client.get("/1/")["Cache-Status"] == "shopcache; fwd=bypass; detail=bypass"


def test_a_view_may_show_rows_that_the_default_manager_hides(client, mount):
    sign = Sign.objects.create(hidden=True)
    mount(variant(RetrieveAPIView, CachedRetrieveMixin, cache=sign_cache, queryset=Sign.everything))
    assert client.get(f"/{sign.pk}/").json()["hidden"] is True


def test_an_etag_gives_304_until_the_row_changes(client, mount):
    decorated = method_decorator(cache_control(max_age=5), "get")(variant(Cached))
    for copies, (view, sent) in enumerate([(Cached, {}), (Cached, ANN), (decorated, {})], 5):
        mount(view)
        etag = client.get("/1/", headers=sent)["ETag"]
        assert client.head("/1/", headers=sent)["ETag"] == etag
        for known in (etag, f"W/{etag}", f'"other", {etag}', "*"):
            response = client.get("/1/", headers={"If-None-Match": known, **sent})
            assert (response.status_code, response["ETag"]) == (304, etag)
            assert "Content-Type" not in response
            assert "; hit;" in response["Cache-Status"]
        Book.objects.update(copies=copies)
        response = client.get("/1/", headers={"If-None-Match": etag, **sent})
        assert response.json()["copies"] == copies
        assert response["Cache-Status"] == "shopcache; fwd=miss; stored; detail=rebuilt"


def test_an_etag_opens_no_door(client, mount):
    for name, status in [("signed in", 403), ("get_queryset", 404)]:
        mount(variant(Cached, **VIEWS[name]))
        response = client.get("/2/", headers={"If-None-Match": "*"})
        assert (response.status_code, response.get("ETag")) == (status, None)


def test_edited_data_does_not_carry_the_cached_etag(client, mount):
    mount(variant(Cached, retrieve=redact))
    assert "ETag" not in client.get("/1/")


def test_a_missing_id_is_read_once_and_cached(client, mount):
    mount(Cached)
    statuses = [client.get("/3/")["Cache-Status"].split("; ")[1] for _ in range(2)]
    assert statuses == ["fwd=miss", "hit"]


def test_a_404s_data_has_drfs_error_code(client, mount):
    mount(Cached)
    assert client.get("/3/").data["detail"].code == "not_found"


def test_a_browser_gets_the_browsable_api_with_forms_that_hold_the_row(client, mount):
    html = {"Accept": "text/html,*/*;q=0.8"}
    mount(variant(Cached, **VIEWS["model permissions"]))
    response = client.get("/1/", headers=html)
    assert "&quot;Emma&quot;" in response.text
    assert "; hit;" in response["Cache-Status"]
    mount(Cached)
    assert 'value="Emma"' in client.get("/1/", headers=html).text


def test_no_right_answer_is_a_503(client, mount, monkeypatch):
    def unavailable(pk):
        raise Unavailable

    def database_down(*_):
        raise OperationalError

    mount(variant(Cached, get_queryset=only_in))
    with connection.execute_wrapper(database_down):
        responses = [client.get("/1/")]
    mount(Cached)
    monkeypatch.setattr(book_cache, "get", unavailable)
    responses += client.get("/1/"), client.get("/1/", headers=ANN)
    assert [(each.status_code, each["Retry-After"]) for each in responses] == [(503, "1")] * 3


@extend_schema_view(retrieve=extend_schema(summary="A book"))
class Books(CachedRetrieveMixin, ModelViewSet):
    cache = book_cache

    @action(detail=True)
    def title(self, request, pk):
        return Response(self.get_object().title)


def test_a_viewset_caches_retrieve_and_keeps_its_other_actions(client, mount, dispatches):
    router = DefaultRouter()
    router.register("books", Books)
    mount(include(router.urls), "")
    hit = client.get("/books/1/")
    assert (hit.data["title"], dispatches) == ("Emma", [])
    assert answer(hit) == answer(client.get("/books/1.json"))
    assert client.head("/books/1/").status_code == 200
    assert "text/html" in client.get("/books/1.api")["Content-Type"]
    assert client.get("/books/1/title/").json() == "Emma"
    assert len(client.get("/books/").json()) == 2
    client.patch("/books/1/", {"title": "Sanditon"}, "application/json")
    assert client.get("/books/1/").json()["title"] == "Sanditon"
    assert client.delete("/books/1/").status_code == 204
    assert client.get("/books/1/").status_code == 404


def test_with_atomic_requests_reads_are_cached_and_writes_stay_atomic(client, mount, monkeypatch):
    def save_then_fail(view, serializer):
        serializer.save()
        raise AuthenticationFailed

    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    mount(variant(Cached, perform_update=save_then_fail))
    assert client.patch("/1/", {"title": "Sanditon"}, "application/json").status_code == 403
    for sent in ({}, ANN):
        response = client.get("/1/", headers=sent)
        assert (response.data["title"], "; hit;" in response["Cache-Status"]) == ("Emma", True)


def test_with_atomic_requests_a_404_leaves_a_test_cases_transaction_usable(
    client, mount, monkeypatch
):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    mount(Cached)
    with transaction.atomic():
        assert client.get("/3/").status_code == 404
        assert Book.objects.count() == 2


def test_what_cannot_be_made_safe_is_refused_at_start_up(declare):
    linked = declare(serializer(Sign, "photo"))
    for members, message in [
        ({"cache": "default"}, "Variant.cache must be a ModelCache"),
        ({"get_object": only_in}, "Variant overrides get_object"),
        ({"get_serializer": only_in}, "Variant overrides get_serializer"),
        ({"serializer_class": serializer(Book, "id")}, "serializer_class must be its cache's"),
        ({"cache": linked, "serializer_class": None}, "photo reads the request"),
    ]:
        with pytest.raises(ImproperlyConfigured, match=message):
            variant(Cached, **members).as_view()
    with pytest.raises(ImproperlyConfigured, match="Put CachedRetrieveMixin first"):
        variant(CachedRetrieveMixin, RetrieveAPIView)
