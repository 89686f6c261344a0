"""A peer's routes: its own lean reads, and the product's views for all the rest."""

from zlib import crc32

from django.conf import settings
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from rest_framework import authentication
from rest_framework.generics import RetrieveAPIView
from rest_framework.renderers import JSONRenderer
from rest_framework.views import APIView

from benchmarks import names
from benchmarks.site import peers, sellers
from shops import urls as api
from shops.api import orders
from shops.api.authentication import TokenAuthentication
from shops.api.shops import ShopDetail
from shops.models import Shop
from shops.serializers import ShopSerializer

JSON = "application/json"


class Lean(APIView):
    authentication_classes = permission_classes = ()
    renderer_classes = [JSONRenderer]


class Detail(Lean):
    def get(self, request, pk):
        if not (body := peers.get(pk)):
            return HttpResponse(b'{"detail":"Not found."}', JSON, 404)
        etag = f'"{crc32(body)}"'
        if request.META.get("HTTP_IF_NONE_MATCH") == etag:
            return HttpResponse(status=304, headers={"ETag": etag})
        return HttpResponse(body, JSON, headers={"ETag": etag})


class Batch(Lean):
    def get(self, request):
        bodies = peers.get_many([int(pk) for pk in request.GET["ids"].split(",")])
        return HttpResponse(b'{"results":[%b]}' % b",".join(filter(None, bodies)), JSON)


class Stock(Lean, RetrieveAPIView):
    queryset = Shop.objects.select_related("category")
    serializer_class = ShopSerializer


def empty(request, pk):
    return HttpResponse(names.opening(pk), JSON)


anonymous = Detail.as_view()
# cacheops can cache DRF's own token query. The others take ours, which is faster than that one.
tokens = {names.CACHEOPS: authentication.TokenAuthentication}
with_token = Detail.as_view(
    authentication_classes=[tokens.get(settings.CONTENDER, TokenAuthentication)]
)
write = ShopDetail.as_view()


@csrf_exempt
def detail(request, pk):
    if request.method != "GET":
        return write(request, pk=str(pk))
    return (with_token if "HTTP_AUTHORIZATION" in request.META else anonymous)(request, pk=pk)


orders.place_order = sellers.place_order
shop = {names.EMPTY: empty, names.STOCK: Stock.as_view()}.get(settings.CONTENDER, detail)
urlpatterns = [
    path("api/shops/<int:pk>/", shop),
    path("api/batch/", Batch.as_view()),
    *api.urlpatterns,
]
