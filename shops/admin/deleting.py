from typing import Any

from django.contrib import admin
from django.contrib.admin.actions import delete_selected
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import pluralize
from django.utils.text import capfirst

from shops.admin.listing import ListAdmin
from shops.admin.pickers import label
from shops.models import Order

MAX_NAMED = 20


class DeletingAdmin(ListAdmin):
    """Deletes a selection whole or not at all, and names the rows that orders keep in place."""

    actions = ["delete_selected"]

    @admin.action(description="Delete selected %(verbose_name_plural)s", permissions=["delete"])
    def delete_selected(self, request: HttpRequest, rows: QuerySet[Any]) -> Any:
        if self.too_many_to_confirm(request, rows):
            return None
        with transaction.atomic():
            return delete_selected(self, request, rows)

    def orders_of(self, rows: Any) -> Any:
        """The orders that keep these rows from being deleted, as `values(row=<the row's id>)`."""
        return Order.objects.none()

    def lock_for_deletion(self, rows: Any) -> None:
        """So that no order arrives between the search for orders and the deletion."""

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django would list every order, and then blame a permission that nobody has.
        if request.POST.get("post"):
            self.lock_for_deletion(objs)
        orders = self.orders_of(objs)
        if not orders.exists():
            return super().get_deleted_objects(objs, request)
        counts = list(orders.annotate(count=Count("*")).values_list("row", "count").order_by("row"))
        rows = self.model.objects.in_bulk([pk for pk, _ in counts[:MAX_NAMED]])
        kind = capfirst(self.opts.verbose_name)
        blockers = [
            f"{kind} {label(rows[pk])} has {count} order{pluralize(count)}."
            for pk, count in counts[:MAX_NAMED]
        ]
        if len(counts) > MAX_NAMED:
            blockers.append(f"And {len(counts) - MAX_NAMED} more with orders.")
        return [], {}, set(), blockers
