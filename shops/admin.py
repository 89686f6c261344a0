from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from shops.cache import Unavailable
from shops.caches import offer_cache, shop_cache
from shops.forms import OfferChangeForm, ShopForm
from shops.models import Category, Offer, Order, Shop
from shops.orders import cancel_order


class LargeTableAdmin(admin.ModelAdmin):
    """Leaves out the counts that would read the whole table once more for each page."""

    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False


@admin.register(Category)
class CategoryAdmin(admin.ModelAdmin):
    actions = ["warm_cache", "invalidate_cache"]
    list_display = ["name", "shop_count"]
    list_filter = [("shops", admin.EmptyFieldListFilter)]
    ordering = ["name"]
    search_fields = ["name__contains_any_case"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Category]:
        return super().get_queryset(request).annotate(shop_count=Count("shops"))

    @admin.display(description="shops", ordering="shop_count")
    def shop_count(self, category: Any) -> int:
        return category.shop_count

    @admin.action(description="Warm cache", permissions=["change"])
    def warm_cache(self, request: HttpRequest, categories: QuerySet[Category]) -> None:
        self._for_their_shops(request, categories, shop_cache.warm, "Warmed")

    @admin.action(description="Invalidate cache", permissions=["change"])
    def invalidate_cache(self, request: HttpRequest, categories: QuerySet[Category]) -> None:
        self._for_their_shops(request, categories, shop_cache.invalidate, "Invalidated")

    def _for_their_shops(
        self, request: HttpRequest, categories: Any, act: Callable[[list[int]], Any], did: str
    ) -> None:
        pks = list(Shop.objects.filter(category__in=categories).values_list("pk", flat=True))
        try:
            act(pks)
        except Unavailable as error:
            self.message_user(request, f"The cache is unavailable: {error}", messages.ERROR)
        else:
            self.message_user(request, f"{did} {len(pks)} shop{pluralize(len(pks))}.")


@admin.register(Shop)
class ShopAdmin(LargeTableAdmin):
    cache = shop_cache
    form = ShopForm
    autocomplete_fields = ["category"]
    list_display = ["name", "id", "category", "area", "avg_price", "rating", "sold"]
    list_filter = ["category", "area"]
    list_select_related = ["category"]
    ordering = ["-id"]
    readonly_fields = ["created_at", "updated_at"]
    search_fields = ["name__contains_any_case", "address__contains_any_case"]


@admin.register(Offer)
class OfferAdmin(LargeTableAdmin):
    cache = offer_cache
    autocomplete_fields = ["shop"]
    list_display = ["title", "id", "shop", "price", "stock", "starts_at", "ends_at"]
    list_filter = ["starts_at", "ends_at"]
    list_select_related = ["shop"]
    search_fields = ["title__contains_any_case", "shop__name__contains_any_case"]

    def get_readonly_fields(self, request: HttpRequest, obj: Offer | None = None) -> list[str]:
        return [*super().get_readonly_fields(request, obj), *(["stock"] if obj else [])]

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        if obj:
            kwargs["form"] = OfferChangeForm
        return super().get_form(request, obj, change, **kwargs)


@admin.register(Order)
class OrderAdmin(LargeTableAdmin):
    """Orders are only shown and cancelled: any other change would unbalance the stock."""

    actions = ["cancel"]
    list_display = ["id", "offer", "buyer", "quantity", "price", "status", "created_at"]
    list_filter = ["status", "created_at"]
    list_select_related = ["offer", "buyer"]
    search_fields = ["buyer__username__contains_any_case", "offer__title__contains_any_case"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Order | None = None) -> bool:
        return obj is None and super().has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Order | None = None) -> bool:
        return False

    @admin.action(description="Cancel and return the stock", permissions=["change"])
    def cancel(self, request: HttpRequest, orders: QuerySet[Order]) -> None:
        count = 0
        try:
            for order in orders:
                count += cancel_order(order)
        except Unavailable:
            self.message_user(request, "An offer is busy. Try the rest again.", messages.ERROR)
        self.message_user(request, f"Cancelled {count} order{pluralize(count)}.")
