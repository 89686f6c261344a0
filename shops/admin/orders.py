from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import pluralize
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html

from shops.admin.deleting import MAX_NAMED
from shops.admin.listing import LargeTableAdmin
from shops.admin.pickers import label
from shops.cache import Unavailable
from shops.models import Order
from shops.orders import Refused, cancel_order, pay_order


@admin.register(Order)
class OrderAdmin(LargeTableAdmin):
    """Orders are only shown, paid and cancelled: any other change would unbalance the stock."""

    actions = ["pay", "cancel"]
    fields = [
        "status",
        "created_at",
        "pay_by",
        "buyer",
        "sold_as",
        "sold_by",
        "quantity",
        "price",
        "total",
        "offer",
        "idempotency_key",
    ]
    list_display = ["__str__", "sold_as", "buyer", "quantity", "total", "status", "created_at"]
    list_filter = ["status", "created_at"]
    list_select_related = ["offer", "buyer"]
    search_fields = [
        "buyer__username__contains_any_case",
        "title__contains_any_case",
        "offer__title__contains_any_case",
    ]

    @admin.display(description="title", ordering="title")
    def sold_as(self, order: Order) -> str:
        return order.as_sold.title

    @admin.display(description="shop")
    def sold_by(self, order: Order) -> str:
        shop: Any = order.as_sold.shop
        url = reverse("admin:shops_shop_change", args=[shop.pk])
        return format_html('<a href="{}">{}</a>', url, label(shop))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Order | None = None) -> bool:
        return obj is None and super().has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Order | None = None) -> bool:
        return False

    @admin.action(description="Mark as paid", permissions=["change"])
    def pay(self, request: HttpRequest, orders: QuerySet[Order]) -> Any:
        if "post" not in request.POST:
            return self._ask(request, orders, "pay", "Mark as paid?")
        count = self._apply(request, orders, pay_order)
        return self.message_user(request, f"Marked {count} order{pluralize(count)} as paid.")

    @admin.action(description="Cancel and return the stock", permissions=["change"])
    def cancel(self, request: HttpRequest, orders: QuerySet[Order]) -> Any:
        if "post" not in request.POST:
            return self._ask(request, orders, "cancel", "Cancel and return the stock?")
        cancel = partial(cancel_order, even_if_paid="even_if_paid" in request.POST)
        count = self._apply(request, orders, cancel)
        return self.message_user(request, f"Cancelled {count} order{pluralize(count)}.")

    def _ask(self, request: HttpRequest, orders: QuerySet[Order], action: str, title: str) -> Any:
        if self.too_many_to_confirm(request, orders):
            return None
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "title": title,
            "action": action,
            "queryset": orders,
            "named": orders[:MAX_NAMED],
            "unnamed_count": orders[MAX_NAMED:].count(),
            "any_paid": orders.filter(status=Order.Status.PAID).exists(),
        }
        return TemplateResponse(request, "admin/shops/order/confirm.html", context)

    def _apply(
        self, request: HttpRequest, orders: QuerySet[Order], act: Callable[..., bool]
    ) -> int:
        """Act on each order, report those that were refused, and return how many changed."""
        count, refused = 0, []
        for order in orders:
            try:
                count += act(order, by=request.user.pk)
            except Refused:
                refused.append(f"{order} is {order.status}")
            except Unavailable:
                self.message_user(request, "An offer is busy. Try the rest again.", messages.ERROR)
                break
        if refused:
            problem = f"{len(refused)} left unchanged: {', '.join(refused[:MAX_NAMED])}."
            self.message_user(request, problem, messages.WARNING)
        return count
