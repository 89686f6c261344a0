"""A project with tenants, languages and three ways to log in.

Each view is served twice: as it stands under /plain/, and with the one line under /cached/.
"""

from contextvars import ContextVar
from types import SimpleNamespace

import jwt
from django.contrib.auth.decorators import login_required, permission_required
from django.contrib.auth.models import User
from django.db.transaction import non_atomic_requests
from django.http import HttpResponse, JsonResponse
from django.template import engines
from django.template.response import TemplateResponse
from django.urls import include, path
from django.utils.translation import gettext
from rest_framework import authentication, permissions, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from shops.cache.views import CachedViewMixin, cached_view
from shops.models import Category, Shop

MIDDLEWARE = [
    "shops.cache.middleware.RecordReads",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    f"{__name__}.Tenants",
]
JWT_KEY = "k" * 32

clock = SimpleNamespace(ahead_s=0)
tenant = ContextVar("tenant")


class Tenants:
    """A tenant is a category. A header names it, and a user's last name moves them to another."""

    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        tenant.set(Category.objects.filter(name=request.headers.get("X-Tenant", "north")).first())
        return self.get_response(request)

    def process_template_response(self, request, response):
        if response.context_data is not None:
            response.context_data["tenant"] = tenant.get()
        return response


class Jwt(authentication.BaseAuthentication):
    def authenticate(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer":
            return None
        try:
            claims = jwt.decode(token, JWT_KEY, ["HS256"], leeway=-clock.ahead_s)
            return User.objects.get(pk=claims["user"], is_active=True), claims
        except (jwt.InvalidTokenError, User.DoesNotExist):
            raise AuthenticationFailed from None


class StaffSeeSecrets(permissions.IsAuthenticated):
    def has_object_permission(self, request, view, shop):
        return request.user.is_staff or not shop.name.startswith("secret")


class MayViewShops(permissions.BasePermission):
    def has_permission(self, request, view):
        return request.user.has_perm("shops.view_shop")


class ShopSerializer(serializers.ModelSerializer):
    link = serializers.SerializerMethodField()
    category = serializers.StringRelatedField()

    class Meta:
        model = Shop
        fields = ["id", "name", "category", "link"]

    def get_link(self, shop):
        return f"{gettext('Yes')} {self.context['request'].build_absolute_uri(f'/{shop.pk}/')}"

    def get_fields(self):
        wanted = self.context["request"].query_params.get("fields")
        return {k: v for k, v in super().get_fields().items() if not wanted or k in wanted}


class Base(viewsets.ReadOnlyModelViewSet):
    authentication_classes = [
        Jwt,
        authentication.TokenAuthentication,
        authentication.SessionAuthentication,
    ]
    permission_classes = [permissions.AllowAny]
    serializer_class = ShopSerializer
    pagination_class = LimitOffsetPagination

    def get_queryset(self):
        return Shop.objects.filter(category=tenant.get()).order_by("pk")

    def get_paginated_response(self, data):
        return Response(data, headers={"X-Total": self.paginator.count})


class Mine(Base):
    permission_classes = [StaffSeeSecrets]

    def get_queryset(self):
        return Shop.objects.filter(category__name=self.request.user.last_name).order_by("pk")

    @action(detail=False)
    def me(self, request):
        return Response([request.user.username, request.user.is_staff, request.session.get("note")])


class Public(Base):
    cache_shared = True


class Members(Base):
    cache_shared = True
    permission_classes = [MayViewShops]


class WronglyShared(Mine):
    cache_shared = True


PAGE = "{{ tenant }} {{ user }} {% for shop in shops %}{{ shop.name }} {% endfor %}"


def shown_to(user):
    shops = Shop.objects.filter(category=tenant.get()).order_by("pk")
    return shops if user.is_staff else shops.exclude(name__startswith="secret")


def page(request):
    template = engines["django"].from_string(PAGE)
    return TemplateResponse(request, template, {"shops": shown_to(request.user)})


async def async_page(request):
    return JsonResponse([shop.name async for shop in shown_to(await request.auser())], safe=False)


def count(request):
    return HttpResponse(f"{gettext('No')} {Shop.objects.filter(category=tenant.get()).count()}")


def routes(cached):
    router = SimpleRouter()
    for view in (Mine, Public, Members, WronglyShared):
        bases = (CachedViewMixin, view) if cached else (view,)
        members = {"cache_shared": getattr(view, "cache_shared", False), "__module__": __name__}
        router.register(view.__name__, type(view.__name__, bases, members), view.__name__)
    cache = cached_view if cached else lambda view, **_: view
    return [
        *router.urls,
        path("page/", cache(page)),
        path("login-page/", cache(login_required(page, redirect_field_name=None))),
        path("rights/", permission_required("shops.view_shop", raise_exception=True)(cache(count))),
        path("wrongly-shared-page/", cache(page, shared=True)),
        path("count/", cache(count, shared=True)),
        path("async/", non_atomic_requests(cache(async_page))),
        path("wrongly-shared-async/", non_atomic_requests(cache(async_page, shared=True))),
    ]


urlpatterns = [path("plain/", include(routes(False))), path("cached/", include(routes(True)))]
