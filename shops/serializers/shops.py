from typing import Any

from django.db import IntegrityError, models, transaction
from rest_framework import serializers

from shops.fields import CharField, FloatField, ImagesField, MetresField
from shops.models import Category, Shop
from shops.serializers.strict import KnownFieldsOnly
from shops.text import tidy
from shops.validators import MAX_IMAGES


class CategorySerializer(serializers.ModelSerializer[Category]):
    class Meta:
        model = Category
        fields = ["id", "name"]


class ShopSerializer(KnownFieldsOnly, serializers.ModelSerializer[Shop]):
    ignored_fields = ["distance_m"]  # A shop that was found by `near` can be sent back as read.
    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        models.CharField: CharField,
        models.FloatField: FloatField,
    }

    category = CharField(
        max_length=100,
        required=False,
        allow_null=True,
        allow_blank=True,
        help_text="The category's name. A new name creates the category.",
    )
    images = ImagesField(max_length=MAX_IMAGES, required=False)

    class Meta:
        model = Shop
        fields = [
            "id",
            "external_id",
            "name",
            "category",
            "area",
            "address",
            "phone",
            "website",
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
        extra_kwargs = {
            "avg_price": {"help_text": "With at most two decimal places."},
            "external_id": {"validators": []},  # save() refuses one that is taken, even in a race.
        }

    # An import checks each field alone: a rule across fields would have to be added there too.
    def validate_external_id(self, external_id: str | None) -> str | None:
        return external_id or None

    def validate_category(self, name: str | None) -> str | None:
        if not name or (stored := tidy(name)) == name:
            return name
        # Again as it will be stored: composing makes some letters, such as Hindi's, longer.
        return self.fields["category"].run_validation(stored)

    def save(self, **kwargs: Any) -> Shop:
        # Not during validation: a refused request must leave no new category behind.
        if "category" in self.validated_data:
            name = self.validated_data["category"]
            kwargs["category"] = Category.objects.named_or_new(name) if name else None
        try:
            with transaction.atomic():
                return super().save(**kwargs)
        except IntegrityError:
            external_id = self.validated_data.get("external_id")
            if external_id and Shop.objects.filter(external_id=external_id).exists():
                message = "Another shop has this external id."
                raise serializers.ValidationError({"external_id": [message]}) from None
            raise


class ListedShopSerializer(ShopSerializer):
    """A shop in a list, which has a distance if it was found by `near`."""

    distance_m = MetresField(read_only=True)

    class Meta(ShopSerializer.Meta):
        fields = [*ShopSerializer.Meta.fields, "distance_m"]
