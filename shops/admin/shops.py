from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Case, Count, F, OuterRef, Q, QuerySet, When
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from shops.admin.deleting import DeletingAdmin
from shops.admin.fields import ImagesField
from shops.admin.listing import LargeTableAdmin
from shops.admin.saving import SafeSavingAdmin
from shops.api.filters import ShopFilter
from shops.cache.admin import CacheActionsMixin, CacheAdminMixin
from shops.caches import shop_cache
from shops.models import Category, Offer, Order, Shop
from shops.text import fold


@admin.register(Category)
class CategoryAdmin(CacheActionsMixin, SafeSavingAdmin, DeletingAdmin):
    cache = shop_cache
    list_display = ["name", "shop_count"]
    list_filter = [("shops", admin.EmptyFieldListFilter)]
    ordering = ["name"]
    search_fields = ["name__contains_any_case"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Category]:
        # A subquery, because after a join the filter would run once for every shop.
        shops = Shop.objects.filter(category=OuterRef("pk")).values("category")
        count = Coalesce(shops.annotate(count=Count("*")).values("count"), 0)
        return super().get_queryset(request).annotate(shop_count=count)

    @admin.display(description="shops", ordering="shop_count")
    def shop_count(self, category: Any) -> int:
        return category.shop_count

    def cached_rows(self, selected: QuerySet[Category]) -> QuerySet[Shop]:
        return Shop.objects.filter(category__in=list(selected.values_list("pk", flat=True)))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, *rest = super().get_deleted_objects(objs, request)
        warnings = [
            f"The {each.shop_count} shop{pluralize(each.shop_count)} in “{each}” will be kept, "
            "with no category."
            for each in objs
            if each.shop_count
        ]
        return [*warnings, *listed], *rest


class AreaFilter(admin.SimpleListFilter):
    """One choice for all the spellings of an area, matched as the API matches them."""

    title = parameter_name = "area"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        areas: dict[str, str] = {}
        for area in Shop.objects.exclude(area="").values_list("area", flat=True).distinct():
            areas.setdefault(fold(area), area)
        return [(area, area) for _, area in sorted(areas.items())]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        area = self.value()
        return queryset.filter(area__equals_any_case=area) if area else queryset


class ShopForm(forms.ModelForm):
    images = ImagesField(required=False, help_text="One http or https URL on each line.")

    def clean(self) -> dict[str, Any] | None:
        # An emptied box arrives as None, which these columns do not take.
        for name in ["sold", "review_count"]:
            if name in self.cleaned_data and not self.cleaned_data[name]:
                self.cleaned_data[name] = 0
        return super().clean()


@admin.register(Shop)
class ShopAdmin(CacheAdminMixin, SafeSavingAdmin, DeletingAdmin, LargeTableAdmin):
    cache = shop_cache
    form = ShopForm
    autocomplete_fields = ["category"]
    list_display = ["name", "id", "category", "area", "address", "avg_price", "rating", "sold"]
    list_filter = ["category", AreaFilter]
    list_select_related = ["category"]
    ordering = ["-id"]
    readonly_fields = ["created_at", "updated_at"]
    search_fields = ["name"]  # Only turns the search on.
    search_help_text = f"{LargeTableAdmin.search_help_text} An external id works too."

    def search_by_words(self, request: HttpRequest, queryset: Any, words: str) -> Any:
        if not words.strip():
            return queryset, False
        as_in_the_api = ShopFilter({"search": words}, queryset).qs
        return as_in_the_api | queryset.filter(external_id=words.strip()), False

    def orders_of(self, rows: Any) -> Any:
        # An order keeps both the shop that sold it and its offer, which may have moved since.
        sold_here = Q(shop__in=rows)
        orders = Order.objects.filter(sold_here | Q(offer__shop__in=rows))
        return orders.values(row=Case(When(sold_here, then=F("shop")), default=F("offer__shop")))

    def lock_for_deletion(self, rows: Any) -> None:
        list(Offer.objects.filter(shop__in=rows).select_for_update().order_by("pk").values("pk"))
