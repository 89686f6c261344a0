from typing import Any, cast

from django.urls import reverse
from rest_framework.generics import GenericAPIView, ListAPIView, RetrieveAPIView
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from shops.api import schema
from shops.api.base import (
    MayChange,
    WithoutETag,
    idempotency_key,
    path_id,
    read_body,
    refuse_fields,
)
from shops.api.pagination import KeysetPagination
from shops.caches import offer_cache
from shops.models import Order
from shops.orders import cancel_order, pay_order, place_order
from shops.serializers import OrderSerializer, PurchaseSerializer

_ORDER = OrderSerializer()  # Kept, since building its fields would cost a sale a third of its time.


@schema.place_order
class PlaceOrder(WithoutETag, GenericAPIView[Any]):
    """Buy units of an offer. With an `Idempotency-Key`, repeating the request is safe."""

    permission_classes = [IsAuthenticated]
    serializer_class = PurchaseSerializer

    def post(self, request: Request, pk: str) -> Response:
        offer_id = path_id(offer_cache, pk)
        purchase = PurchaseSerializer(data=read_body(request))
        purchase.is_valid(raise_exception=True)
        buyer_id, key = cast(int, request.user.pk), idempotency_key(request)
        order, new = place_order(offer_id, buyer_id, key=key, **purchase.validated_data)

        headers = {"Location": reverse("order-detail", args=[order.pk])}
        if not new:
            headers["Idempotent-Replayed"] = "true"
        return Response(_ORDER.to_representation(order), status=201, headers=headers)


class OwnOrders(WithoutETag, GenericAPIView[Order]):
    queryset = Order.objects.all()
    permission_classes = [IsAuthenticated]
    serializer_class = OrderSerializer

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset).filter(buyer=self.request.user.pk)


class NewestFirst(KeysetPagination):
    ordering = "-id"


@schema.list_orders
class OrderList(OwnOrders, ListAPIView[Order]):
    """Your orders, newest first."""

    pagination_class = NewestFirst


@schema.get_order
class OrderDetail(OwnOrders, RetrieveAPIView[Order]):
    """One of your orders."""


@schema.cancel_order
class CancelOrder(OwnOrders):
    """Cancel an unpaid order of yours. Its units go back on sale once, however often you ask."""

    def post(self, request: Request, pk: str) -> Response:
        order = self.get_object()
        refuse_fields(request)
        cancel_order(order, by=request.user.pk)
        return Response(OrderSerializer(order).data)


@schema.pay_order
class PayOrder(WithoutETag, GenericAPIView[Order]):
    """Record that any buyer's order has been paid. Repeating the request is safe."""

    queryset = Order.objects.all()
    permission_classes = [MayChange]
    serializer_class = OrderSerializer

    def post(self, request: Request, pk: str) -> Response:
        order = self.get_object()
        refuse_fields(request)
        pay_order(order, by=request.user.pk)
        return Response(OrderSerializer(order).data)
