import re
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django_filters import rest_framework as django_filters
from drf_spectacular.utils import extend_schema_field
from rest_framework import filters
from rest_framework.exceptions import ValidationError

from shops.lookups import MAX_SEARCH_LENGTH
from shops.models import Category, Shop
from shops.nearby import DISTANCE, Point, near
from shops.text import fold

DEFAULT_WITHIN_M = 5000
PHRASE_OR_WORD = re.compile(r'"([^"]*)"|([^\s,"]+)')


class PointField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        if not (text := super().to_python(value)):
            return None
        try:
            latitude, longitude = map(float, fold(text).replace("\N{MINUS SIGN}", "-").split(","))
        except ValueError:
            raise forms.ValidationError("Give LATITUDE,LONGITUDE, such as 55.95,-3.19.") from None
        if not (abs(latitude) <= 90 and abs(longitude) <= 180):
            raise forms.ValidationError(
                "Give the latitude (-90 to 90) first, and then the longitude (-180 to 180)."
            )
        return Point(latitude, longitude)

    def run_validators(self, value: Any) -> None:
        """CharField's validators are for text."""


class PointFilter(django_filters.CharFilter):
    field_class = PointField


@extend_schema_field({"type": "number", "minimum": 0})
class MetresFilter(django_filters.Filter):
    field_class = forms.FloatField


class ShopFilterForm(forms.Form):
    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("within") is not None and not given.get("near") and "near" not in self.errors:
            self.add_error("within", "Give near=LATITUDE,LONGITUDE too.")


class ShopFilter(django_filters.FilterSet):
    """Text is compared without letter case, accents, full-width forms or curly quotes."""

    search = django_filters.CharFilter(
        method="with_words",
        max_length=MAX_SEARCH_LENGTH,
        label="Search",
        help_text="Words that must each be in the name, category, area or address. "
        "Double quotes make a phrase. Letter case and accents do not matter.",
    )
    category = django_filters.CharFilter(
        method="in_category", label="Category", help_text="A category's whole name."
    )
    area = django_filters.CharFilter(
        lookup_expr="equals_any_case", label="Area", help_text="An area's whole name."
    )
    near = PointFilter(
        method="near_point",
        label="Near",
        help_text="LATITUDE,LONGITUDE, such as 55.95,-3.19. Gives the nearest shops first, "
        "each with its `distance_m`.",
    )
    within = MetresFilter(
        method=lambda shops, *_: shops,  # near_point() applies it.
        min_value=0,
        label="Within",
        help_text=f"How many metres from `near`. The default is {DEFAULT_WITHIN_M}.",
    )

    class Meta:
        form = ShopFilterForm

    def with_words(self, shops: QuerySet[Shop], _: str, text: str) -> QuerySet[Shop]:
        categories = _folded_categories()
        terms = {phrase.strip() or word for phrase, word in PHRASE_OR_WORD.findall(fold(text))}
        # The longest first: it is the likeliest to rule a shop out, which spares the other tests.
        for term in sorted(terms - {""}, key=lambda term: (-len(term), term)):
            shops = shops.filter(
                Q(category__in=[pk for pk, name in categories if term in name])
                | Q(name__contains_any_case=term)
                | Q(area__contains_any_case=term)
                | Q(address__contains_any_case=term)
            )
        return shops

    def in_category(self, shops: QuerySet[Shop], _: str, name: str) -> QuerySet[Shop]:
        ids = list(Category.objects.filter(name__folded=name).values_list("pk", flat=True))
        return shops.filter(category__in=ids)

    def near_point(self, shops: QuerySet[Shop], _: str, point: Point) -> QuerySet[Shop]:
        within_m = self.form.cleaned_data["within"]
        return near(shops, point, DEFAULT_WITHIN_M if within_m is None else within_m)


def _folded_categories() -> list[tuple[int, str]]:
    # Read apart from the shops: with a join or a subquery, no index could serve the search.
    return [(pk, fold(name)) for pk, name in Category.objects.values_list("pk", "name")]


class OrderingFilter(filters.OrderingFilter):
    """One field, as the cursor needs. DRF would silently ignore a name that it does not know."""

    template = "shops/ordering.html"

    def get_ordering(self, request: Any, queryset: Any, view: Any) -> Any:
        nearest_first = [DISTANCE] if DISTANCE in queryset.query.annotations else None
        return super().get_ordering(request, queryset, view) or nearest_first

    def remove_invalid_fields(self, queryset: Any, fields: Any, view: Any, request: Any) -> Any:
        fields = [field.lower() for field in fields]
        if len(fields) > 1 or not super().remove_invalid_fields(queryset, fields, view, request):
            known = ", ".join(view.ordering_fields)
            raise ValidationError({self.ordering_param: [f"Give one of: {known}."]})
        return fields
