"""The admin's forms."""

import json
from typing import Any

from django import forms
from django.forms.fields import InvalidJSONInput

from shops.models import MAX_COUNT, Offer, Shop


class JSONField(forms.JSONField):
    """Django's, except that what cannot be parsed or shown again is an error in the form."""

    def to_python(self, value: Any) -> Any:
        try:
            parsed = super().to_python(value)
            json.dumps(parsed, ensure_ascii=False).encode()
        except (RecursionError, UnicodeError):
            raise forms.ValidationError(self.error_messages["invalid"], "invalid") from None
        return parsed

    def bound_data(self, data: Any, initial: Any) -> Any:
        try:
            return self.to_python(data)
        except forms.ValidationError:
            return InvalidJSONInput(data)


class ShopForm(forms.ModelForm):
    class Meta:
        field_classes = {"images": JSONField}

    def clean(self) -> dict[str, Any]:
        # An emptied box arrives as None, which these columns do not take.
        for name in ["sold", "review_count", "images"]:
            if name in self.cleaned_data and not self.cleaned_data[name]:
                self.cleaned_data[name] = getattr(Shop(), name)
        return super().clean() or {}


class OfferChangeForm(forms.ModelForm):
    """Adds to the stock rather than setting it, which would undo sales made meanwhile."""

    restock = forms.IntegerField(
        required=False, help_text="Units to add to the stock. A negative number withdraws units."
    )

    def clean_restock(self) -> int:
        amount = self.cleaned_data["restock"] or 0
        # The admin validates and saves in one transaction, so the lock lasts until the save.
        left = Offer.objects.select_for_update().get(pk=self.instance.pk).stock
        if not 0 <= left + amount <= MAX_COUNT:
            raise forms.ValidationError(
                f"The stock is now {left}, and must stay between 0 and {MAX_COUNT:,}."
            )
        self.instance.stock = left + amount
        return amount
