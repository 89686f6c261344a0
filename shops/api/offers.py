from typing import Any

from django.core import exceptions
from django.db import transaction
from django.urls import reverse
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from shops.api import schema
from shops.api.base import (
    CachedDetail,
    MayChange,
    WithoutETag,
    idempotency_key,
    path_id,
    read_body,
    refuse_if_match,
    stored,
)
from shops.cache.views import CachedViewMixin
from shops.caches import offer_cache, shop_cache
from shops.models import Offer, Shop
from shops.orders import restock
from shops.serializers import OfferSerializer, RestockSerializer


@schema.get_offer
@schema.change_offer
@schema.delete
class OfferDetail(CachedDetail):
    """One offer, from the cache. Its stock shows every order placed so far."""

    cache = offer_cache

    def patch(self, request: Request, pk: str) -> Response:
        changes = read_body(request)
        with transaction.atomic():
            serializer = self.get_serializer(self.lock(pk), data=changes, partial=True)
            serializer.is_valid(raise_exception=True)
            return stored(offer_cache, serializer.save().pk)


@schema.list_offers
@schema.create_offer
class ShopOffers(CachedViewMixin, ListAPIView[Offer]):
    """A shop's offers, oldest first."""

    queryset = Offer.objects.all()
    serializer_class = OfferSerializer
    cache_shared = True

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset).filter(shop=self.shop())

    def post(self, request: Request, pk: str) -> Response:
        refuse_if_match(request)
        shop, serializer = self.shop(), self.get_serializer(data=read_body(request))
        serializer.is_valid(raise_exception=True)
        if serializer.validated_data.get("shop", shop) != shop:
            raise ValidationError({"shop": ["The URL names another shop."]})
        with transaction.atomic():
            response = stored(offer_cache, serializer.save(shop=shop).pk)
        response.status_code = 201
        response["Location"] = reverse("offer-detail", args=[response.data["id"]])
        return response

    def shop(self) -> Shop:
        if shop := Shop.objects.filter(pk=path_id(shop_cache, self.kwargs["pk"])).first():
            return shop
        raise NotFound


@schema.restock
class Restock(WithoutETag, GenericAPIView[Offer]):
    """Add to an offer's stock. With an `Idempotency-Key`, repeating the request is safe."""

    queryset = Offer.objects.all()
    permission_classes = [MayChange]
    serializer_class = RestockSerializer

    def post(self, request: Request, pk: str) -> Response:
        offer_id = path_id(offer_cache, pk)
        serializer = self.get_serializer(data=read_body(request))
        serializer.is_valid(raise_exception=True)
        quantity = serializer.validated_data["quantity"]
        try:
            new = restock(offer_id, request.user.pk, quantity, idempotency_key(request))
        except exceptions.ValidationError as error:
            raise ValidationError({"quantity": error.messages}) from None
        response = stored(offer_cache, offer_id)
        if not new:
            response["Idempotent-Replayed"] = "true"
        return response
