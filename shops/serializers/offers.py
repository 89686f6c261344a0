from rest_framework import serializers

from shops.models import Offer, Order

MAX_QUANTITY = 1_000_000


class OfferSerializer(serializers.ModelSerializer[Offer]):
    class Meta:
        model = Offer
        fields = [
            "id",
            "shop",
            "title",
            "price",
            "stock",
            "starts_at",
            "ends_at",
            "limit_per_buyer",
        ]


class OrderSerializer(serializers.Serializer[Order]):
    # Not a ModelSerializer, which would inspect the model again for each buyer in a crowd.
    id = serializers.IntegerField(read_only=True)
    offer = serializers.IntegerField(source="offer_id", read_only=True)
    quantity = serializers.IntegerField(read_only=True)
    price = serializers.DecimalField(None, 2, read_only=True, help_text="Paid for each unit.")
    total = serializers.DecimalField(None, 2, read_only=True)
    status = serializers.ChoiceField(Order.Status.choices, read_only=True)
    created_at = serializers.DateTimeField(read_only=True)


class PurchaseSerializer(serializers.Serializer[None]):
    quantity = serializers.IntegerField(min_value=1, max_value=MAX_QUANTITY)
