"""A peer's routes: its own lean reads, and the product's views for writes."""

from zlib import crc32

from django.conf import settings
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from rest_framework.authtoken.views import obtain_auth_token
from rest_framework.generics import ListAPIView, RetrieveAPIView, get_object_or_404
from rest_framework.renderers import JSONRenderer
from rest_framework.views import APIView

from benchmarks import names
from benchmarks.site import peers, sellers
from benchmarks.site.caching import SAYS_HIT, cached_view
from benchmarks.site.tokens import PeerToken
from shops import urls as api
from shops.api import orders
from shops.api.shops import ShopDetail, ShopList
from shops.models import Category, Offer, Shop
from shops.serializers import OfferSerializer, ShopSerializer
from shops.serializers.shops import ListedShopSerializer

JSON = "application/json"
CACHES_VIEWS = settings.CONTENDER in (names.CACHEOPS, names.CACHE_PAGE)


class Lean(APIView):
    authentication_classes = permission_classes = ()
    renderer_classes = [JSONRenderer]


class OneShop(Lean):
    def get(self, request, pk):
        body = (peers.load if CACHES_VIEWS else peers.get)(pk)
        return HttpResponse(body, JSON, headers={"ETag": f'"{crc32(body)}"', **SAYS_HIT})


class StockShop(Lean, RetrieveAPIView):
    queryset = Shop.objects.select_related("category")
    serializer_class = ShopSerializer


class Shops(Lean, ListAPIView):
    queryset = ShopList.queryset
    serializer_class = ListedShopSerializer
    filter_backends = ShopList.filter_backends
    filterset_class = ShopList.filterset_class
    ordering_fields = ShopList.ordering_fields


class OneOffer(Lean, RetrieveAPIView):
    queryset = Offer.objects.all()
    serializer_class = OfferSerializer


class Offers(Lean, ListAPIView):
    serializer_class = OfferSerializer

    def get_queryset(self):
        return Offer.objects.filter(shop=get_object_or_404(Shop, pk=self.kwargs["pk"]))


def empty(request, pk):
    return HttpResponse(names.opening(pk), JSON, headers=SAYS_HIT)


def rows_of_page(_, category):
    """A write to one category's shop spares the other categories' pages."""
    shops = Shop.objects.filter(category=Category.objects.get(name=category)) if category else Shop
    return shops, Category


def rows_of_offer(pk, _):
    return [Offer.objects.filter(pk=pk)]


def rows_of_offers(pk, _):
    return Offer.objects.filter(shop=pk), Shop.objects.filter(pk=pk)


read_shop, write_shop = cached_view(OneShop.as_view(), peers.rows_of_shop), ShopDetail.as_view()


@csrf_exempt
def shop(request, pk):
    if request.method != "GET":
        return write_shop(request, pk=str(pk))
    if "HTTP_AUTHORIZATION" in request.META:
        PeerToken().authenticate(request)
    return read_shop(request, pk=pk)


read_shops, add_shop = cached_view(Shops.as_view(), rows_of_page), ShopList.as_view()


@csrf_exempt
def shops(request):
    return (read_shops if request.method == "GET" else add_shop)(request)


orders.place_order = sellers.place_order
urlpatterns = [
    path("api/shops/<int:pk>/", shop),
    path("api/empty/<int:pk>/", empty),
    path("api/shops/", shops),
    path("api/offers/<int:pk>/", cached_view(OneOffer.as_view(), rows_of_offer)),
    path("api/shops/<int:pk>/offers/", cached_view(Offers.as_view(), rows_of_offers)),
    path("api/stock/<int:pk>/", StockShop.as_view()),
    path("api/auth/login/", obtain_auth_token),
    *api.urlpatterns,
]
