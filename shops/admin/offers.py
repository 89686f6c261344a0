from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone

from shops.admin.deleting import DeletingAdmin
from shops.admin.listing import LargeTableAdmin
from shops.admin.pickers import label
from shops.admin.saving import SafeSavingAdmin
from shops.cache.admin import CacheAdminMixin
from shops.caches import offer_cache
from shops.history import describe_restock
from shops.models import Offer, Order
from shops.validators import validate_storable_time


class OfferChangeForm(forms.ModelForm):
    """Adds to the stock rather than setting it, which would undo sales made meanwhile."""

    restock = forms.IntegerField(
        required=False, help_text="Units to add to the stock. A negative number withdraws units."
    )

    def clean_restock(self) -> int:
        quantity = self.cleaned_data["restock"] or 0
        if quantity:
            self.instance.check_restock(quantity)
        return quantity


@admin.register(Offer)
class OfferAdmin(CacheAdminMixin, SafeSavingAdmin, DeletingAdmin, LargeTableAdmin):
    cache = offer_cache
    autocomplete_fields = ["shop"]
    list_display = ["title", "id", "shop_label", "price", "stock", "starts_at", "ends_at"]
    list_filter = ["starts_at", "ends_at"]
    list_select_related = ["shop"]
    search_fields = ["title__contains_any_case", "shop__name__contains_any_case"]

    @admin.display(description="shop", ordering="shop__name")
    def shop_label(self, offer: Offer) -> str:
        return label(offer.shop)

    def get_fields(self, request: HttpRequest, obj: Offer | None = None) -> list[Any]:
        restock = ["restock"] if obj and self.has_change_permission(request, obj) else []
        terms = ["starts_at", "ends_at", "limit_per_buyer", "pay_within_s"]
        return ["shop", "title", "price", "stock", *restock, *terms]

    def get_readonly_fields(self, request: HttpRequest, obj: Offer | None = None) -> list[str]:
        return [*super().get_readonly_fields(request, obj), *(["stock"] if obj else [])]

    def get_form(self, request: Any, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj:
            kwargs["form"] = OfferChangeForm
        return super().get_form(request, obj, change, **kwargs)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name == "shop":
            field.label_from_instance = label
        elif isinstance(field, forms.SplitDateTimeField):
            field.validators.append(validate_storable_time)
            field.help_text = (
                f"Time zone: {timezone.get_current_timezone_name()}. {field.help_text}"
            )
        return field

    def save_model(self, request: Any, obj: Offer, form: Any, change: bool) -> None:
        obj.stock += form.cleaned_data.get("restock", 0)  # SafeSavingAdmin has locked the row.
        super().save_model(request, obj, form, change)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        if not (quantity := form.cleaned_data.get("restock")):
            return super().construct_change_message(request, form, formsets, add)
        message = describe_restock(quantity, form.instance.stock)
        others = [str(form[name].label) for name in form.changed_data if name != "restock"]
        return f"{message} Changed {', '.join(others)}." if others else message

    def orders_of(self, rows: Any) -> Any:
        return Order.objects.filter(offer__in=rows).values(row=F("offer"))

    def lock_for_deletion(self, rows: Any) -> None:
        offers = Offer.objects.filter(pk__in=[row.pk for row in rows])
        list(offers.select_for_update().order_by("pk").values("pk"))
