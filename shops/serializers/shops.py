from collections.abc import Mapping
from typing import Any

from django.db import models
from rest_framework import serializers

from shops.fields import CharField, FloatField, ImagesField
from shops.models import Category, Shop
from shops.text import tidy
from shops.validators import MAX_IMAGES


class CategorySerializer(serializers.ModelSerializer[Category]):
    class Meta:
        model = Category
        fields = ["id", "name"]


class ShopSerializer(serializers.ModelSerializer[Shop]):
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
        extra_kwargs = {"avg_price": {"help_text": "With at most two decimal places."}}

    def get_field_names(self, declared_fields: Any, info: Any) -> list[str]:
        names = super().get_field_names(declared_fields, info)
        # Building all the fields would be a fifth of what a PATCH costs.
        given = getattr(self, "initial_data", None) if self.partial else None
        return [name for name in names if name in given] if isinstance(given, Mapping) else names

    def to_internal_value(self, data: Any) -> Any:
        # DRF would drop a misspelt field's value and report success.
        if isinstance(data, Mapping) and (unknown := data.keys() - self.fields.keys()):
            names = (name.encode(errors="replace").decode() for name in sorted(unknown)[:20])
            raise serializers.ValidationError({name: ["No such field."] for name in names})
        return super().to_internal_value(data)

    def validate_category(self, name: str | None) -> str | None:
        # Again as it will be stored: composing makes some letters, such as Hindi's, longer.
        return name and self.fields["category"].run_validation(tidy(name))

    def save(self, **kwargs: Any) -> Shop:
        # Not during validation: a refused request must leave no new category behind.
        if "category" in self.validated_data:
            name = self.validated_data["category"]
            kwargs["category"] = Category.objects.named_or_new(name) if name else None
        return super().save(**kwargs)

    def update(self, instance: Shop, validated_data: Any) -> Shop:
        for name, value in validated_data.items():
            setattr(instance, name, value)
        instance.save(update_fields=[*validated_data, "updated_at"])  # Spares the other indexes.
        return instance
