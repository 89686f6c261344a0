from decimal import Decimal
from typing import Any

from django.db import models
from rest_framework import serializers

from shops.fields import DateTimeField
from shops.models import MAX_COUNT, Offer, Order
from shops.serializers.strict import KnownFieldsOnly

MAX_QUANTITY = 1_000_000
OFFER_TERMS = ["title", "price", "stock", "starts_at", "ends_at", "limit_per_buyer", "pay_within_s"]


class OfferSerializer(KnownFieldsOnly, serializers.ModelSerializer[Offer]):
    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        models.DateTimeField: DateTimeField,
    }

    class Meta:
        model = Offer
        fields = ["id", "shop", *OFFER_TERMS]
        # A text box, or the browsable API would list every shop.
        extra_kwargs = {"shop": {"required": False, "style": {"base_template": "input.html"}}}

    def validate_stock(self, stock: int) -> int:
        if self.instance:
            raise serializers.ValidationError(
                "Setting the stock could undo sales. Add to it with a POST to restock/."
            )
        return stock

    def validate(self, attrs: Any) -> Any:
        starts_at, ends_at = (
            attrs.get(name, getattr(self.instance, name, None)) for name in ["starts_at", "ends_at"]
        )
        if starts_at and ends_at and ends_at <= starts_at:
            raise serializers.ValidationError({"ends_at": ["The sale must end after it starts."]})
        return attrs


class OrderSerializer(serializers.ModelSerializer[Order]):
    title = serializers.CharField(source="as_sold.title", read_only=True, help_text="As sold.")
    shop = serializers.IntegerField(source="as_sold.shop_id", read_only=True, help_text="As sold.")
    total = serializers.DecimalField(None, 2, read_only=True)

    class Meta:
        model = Order
        fields = read_only_fields = [
            "id",
            "offer",
            "title",
            "shop",
            "quantity",
            "price",
            "total",
            "status",
            "created_at",
            "pay_by",
        ]


class PurchaseSerializer(KnownFieldsOnly):
    quantity = serializers.IntegerField(min_value=1, max_value=MAX_QUANTITY)
    price = serializers.DecimalField(
        10,
        2,
        min_value=Decimal(0),
        required=False,
        help_text="The price that the buyer saw for each unit. At any other, nothing is sold.",
    )


class RestockSerializer(KnownFieldsOnly):
    quantity = serializers.IntegerField(
        min_value=-MAX_COUNT,
        max_value=MAX_COUNT,
        help_text="Units to add to the stock. A negative number withdraws units.",
    )

    def validate_quantity(self, quantity: int) -> int:
        if not quantity:
            raise serializers.ValidationError("Give a number other than 0.")
        return quantity
