"""The boxes that find a shop or a category as you type."""

from typing import Any

from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.db.models import Model
from django.http import HttpRequest, JsonResponse

from shops.admin.listing import search_problem
from shops.models import Category, Shop


def label(row: Model) -> str:
    """The row's name, with enough to tell it from others of that name."""
    if isinstance(row, Category):
        return row.name
    parts = [row.name, row.address, row.area] if isinstance(row, Shop) else [str(row)]
    return f"{', '.join(filter(None, parts))} (#{row.pk})"


class PickerView(AutocompleteJsonView):
    """Takes the place of the admin's own, in shopsite/urls.py."""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if problem := search_problem(request, "term"):
            return JsonResponse({"detail": problem}, status=400)
        return super().get(request, *args, **kwargs)

    def has_perm(self, request: HttpRequest, obj: Any = None) -> bool:
        # Anyone can read these through the API, so editing a shop or offer needs no right to them.
        is_public = self.model_admin.model in (Category, Shop)
        return is_public or super().has_perm(request, obj)

    def serialize_result(self, obj: Model, to_field_name: str) -> dict[str, str]:
        return super().serialize_result(obj, to_field_name) | {"text": label(obj)}
