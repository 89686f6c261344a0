from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, OuterRef, QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import pluralize

from shops.cache import Unavailable
from shops.cache.admin import CacheActionsMixin, CacheAdminMixin
from shops.caches import offer_cache, shop_cache
from shops.forms import OfferChangeForm, ShopForm
from shops.lookups import MAX_SEARCH_LENGTH
from shops.models import Category, Offer, Order, Shop
from shops.orders import cancel_order


class SearchedAdmin(admin.ModelAdmin):
    """Refuses a search or a filter that the database would fail on."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if len(request.GET.get("q", "")) > MAX_SEARCH_LENGTH:
            problem = f"Search for at most {MAX_SEARCH_LENGTH} characters."
        elif "%00" in request.GET.urlencode():
            problem = "A search or a filter cannot contain a NUL character."
        else:
            return super().changelist_view(request, extra_context)
        self.message_user(request, problem, messages.ERROR)
        return HttpResponseRedirect(request.path)


class LargeTableAdmin(SearchedAdmin):
    """Leaves out the counts that would read the whole table once more for each page."""

    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False


class KeepsOrdersAdmin(admin.ModelAdmin):
    """Refuses to delete what has orders. Django would list every one, and blame a permission."""

    path_from_order: str

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        orders = Order.objects.filter(**{f"{self.path_from_order}__in": objs})
        if not (count := orders.count()):
            return super().get_deleted_objects(objs, request)
        titles = Offer.objects.filter(pk__in=orders.values("offer")).values_list("title", flat=True)
        return [], {}, set(), [f"{count} order{pluralize(count)} of: {', '.join(titles[:20])}"]


@admin.register(Category)
class CategoryAdmin(CacheActionsMixin, SearchedAdmin):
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


@admin.register(Shop)
class ShopAdmin(CacheAdminMixin, KeepsOrdersAdmin, LargeTableAdmin):
    cache = shop_cache
    path_from_order = "offer__shop"
    form = ShopForm
    autocomplete_fields = ["category"]
    list_display = ["name", "id", "category", "area", "avg_price", "rating", "sold"]
    list_filter = ["category", "area"]
    list_select_related = ["category"]
    ordering = ["-id"]
    readonly_fields = ["created_at", "updated_at"]
    search_fields = ["name__contains_any_case", "address__contains_any_case"]


@admin.register(Offer)
class OfferAdmin(CacheAdminMixin, KeepsOrdersAdmin, LargeTableAdmin):
    cache = offer_cache
    path_from_order = "offer"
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
