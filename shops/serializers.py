from typing import Any

from rest_framework import serializers

from shops.models import Category, Offer, Shop
from shops.validators import MAX_IMAGES, validate_image_url


class ShopSerializer(serializers.ModelSerializer[Shop]):
    category = serializers.CharField(
        max_length=100,
        required=False,
        allow_null=True,
        allow_blank=True,
        help_text="The category's name. A new name creates the category.",
    )
    images = serializers.ListField(
        child=serializers.CharField(max_length=2048, validators=[validate_image_url]),
        max_length=MAX_IMAGES,
        required=False,
    )

    class Meta:
        model = Shop
        fields = [
            "id",
            "name",
            "category",
            "area",
            "address",
            "longitude",
            "latitude",
            "avg_price",
            "sold",
            "review_count",
            "rating",
            "open_hours",
            "images",
            "created_at",
            "updated_at",
        ]
        extra_kwargs = {"avg_price": {"coerce_to_string": False}}

    def save(self, **kwargs: Any) -> Shop:
        # Not during validation: a refused request must leave no new category behind.
        if "category" in self.validated_data:
            name = self.validated_data["category"]
            kwargs["category"] = Category.objects.named_or_new(name) if name else None
        return super().save(**kwargs)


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
        extra_kwargs = {"price": {"coerce_to_string": False}}
