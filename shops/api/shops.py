import json
from typing import Any

from django.db import transaction
from django.http import HttpResponse
from django.urls import reverse
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.exceptions import ValidationError
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from shops.api import schema
from shops.api.base import CachedDetail, read_body, refuse_if_match, stored
from shops.api.filters import OrderingFilter, ShopFilter
from shops.api.pagination import KeysetPagination
from shops.api.parameters import refuse_unknown_parameters
from shops.cache.views import CachedViewMixin
from shops.caches import shop_cache
from shops.models import SHOP_ORDERINGS, Category, Shop
from shops.serializers import CategorySerializer, ShopSerializer
from shops.serializers.shops import ListedShopSerializer

LIST_ONLY = {*ShopFilter.base_filters, "cursor", "ordering"}


@schema.get_shop
@schema.change_shop
@schema.delete
class ShopDetail(CachedDetail):
    """One shop. Reads come from the cache, and every write shows in the next read."""

    cache = shop_cache

    def put(self, request: Request, pk: str, partial: bool = False) -> Response:
        serializer = self.get_serializer(data=read_body(request), partial=partial)
        serializer.is_valid()  # Outside the lock. A 404 or 412 is still answered first.
        with transaction.atomic():
            serializer.instance = self.lock(pk)
            return _save(serializer)

    def patch(self, request: Request, pk: str) -> Response:
        return self.put(request, pk, partial=True)

    def perform_destroy(self, instance: Shop) -> None:
        # So that no order arrives between Django's search for orders and the delete.
        list(instance.offers.select_for_update().values("pk"))
        instance.delete()


@schema.list_shops
@schema.create_shop
class ShopList(CachedViewMixin, ListAPIView[Shop]):
    """Shops a page at a time, or with `?ids=3,1,2` those shops."""

    # Prefetched, because with a join a filtered page sorts far more than it needs to.
    queryset = Shop.objects.prefetch_related("category")
    filter_backends = [DjangoFilterBackend, OrderingFilter]
    filterset_class = ShopFilter
    ordering_fields = ["id", *SHOP_ORDERINGS]
    extra_parameters = ["ids"]
    cache_shared = True

    @property
    def cache_enabled(self) -> bool:  # type: ignore[override]
        return "ids" not in self.request.query_params  # Those are cached a row at a time.

    def get_serializer_class(self) -> type[ShopSerializer]:
        return ListedShopSerializer if self.request.method == "GET" else ShopSerializer

    def get(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        if "ids" not in request.query_params:
            return self.list(request)
        refuse_unknown_parameters(self)
        refuse_if_match(request)
        ids = _batch_ids(request)
        bodies = [entry.body for entry in shop_cache.get_many(ids)]
        try:
            missing = [shop_cache.parse_id(ids[n]) for n, body in enumerate(bodies) if not body]
        except ValueError as error:
            raise ValidationError({"ids": [str(error)]}) from None
        page = b'{"next":null,"previous":null,"results":[%b],"missing":%b}' % (
            b",".join(filter(None, bodies)),
            json.dumps(missing).encode(),
        )
        if request.accepted_renderer.format == "json":
            return HttpResponse(page, content_type="application/json")
        return Response(json.loads(page))

    def post(self, request: Request) -> Response:
        refuse_if_match(request)
        serializer = self.get_serializer(data=read_body(request))
        with transaction.atomic():
            response = _save(serializer)
        response.status_code = 201
        response["Location"] = reverse("shop-detail", args=[response.data["id"]])
        return response


class CategoryPagination(KeysetPagination):
    ordering = "name"
    page_size = 200


@schema.list_categories
class CategoryList(CachedViewMixin, ListAPIView[Category]):
    """Every category, by name."""

    queryset = Category.objects.all()
    serializer_class = CategorySerializer
    pagination_class = CategoryPagination
    cache_shared = True


def _save(serializer: BaseSerializer[Shop]) -> Response:
    serializer.is_valid(raise_exception=True)
    return stored(shop_cache, serializer.save().pk)


def _batch_ids(request: Request) -> list[str]:
    params = request.query_params
    if clash := sorted(name for name in LIST_ONLY if params.get(name)):
        raise ValidationError({"ids": [f"Cannot be combined with {', '.join(clash)}."]})
    ids = " ".join(params.getlist("ids")).replace(",", " ").split()
    if len(ids) > schema.MAX_BATCH:
        raise ValidationError({"ids": [f"Give at most {schema.MAX_BATCH} ids."]})
    return ids
