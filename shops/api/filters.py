from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as django_filters
from rest_framework import filters
from rest_framework.exceptions import ValidationError
from rest_framework.fields import CharField
from rest_framework.request import Request

from shops.fields import validated
from shops.lookups import MAX_SEARCH_LENGTH
from shops.models import Category, Shop
from shops.text import spellings


class ShopFilter(django_filters.FilterSet):
    category = django_filters.CharFilter(method="in_category", label="Category name")
    area = django_filters.CharFilter(method="in_area", label="Area")

    def in_category(self, shops: QuerySet[Shop], _: str, name: str) -> QuerySet[Shop]:
        category = Category.objects.named(name)
        return shops.filter(category=category) if category else shops.none()

    def in_area(self, shops: QuerySet[Shop], _: str, area: str) -> QuerySet[Shop]:
        return shops.filter(area__in=spellings(area, Shop.objects.areas()))


class SearchFilter(filters.SearchFilter):
    search_description = "Words that the name must contain, in any letter case."

    def get_search_terms(self, request: Request) -> list[str]:
        text = request.query_params.get(self.search_param, "")
        validated(
            self.search_param, CharField(allow_blank=True, max_length=MAX_SEARCH_LENGTH), text
        )
        return super().get_search_terms(request)


class OrderingFilter(filters.OrderingFilter):
    """One field, as the cursor needs. DRF would silently ignore a name that it does not know."""

    def remove_invalid_fields(self, queryset: Any, fields: Any, view: Any, request: Any) -> Any:
        fields = [field.lower() for field in fields]
        if len(fields) > 1 or not super().remove_invalid_fields(queryset, fields, view, request):
            known = ", ".join(view.ordering_fields)
            raise ValidationError({self.ordering_param: [f"Give one of: {known}."]})
        return fields
