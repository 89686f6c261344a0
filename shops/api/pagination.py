from typing import Any, NamedTuple
from urllib.parse import unquote

from django.core import signing
from django.db.models import Model, QuerySet
from rest_framework.exceptions import ValidationError
from rest_framework.fields import IntegerField
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from shops.api.parameters import refuse_unknown_parameters
from shops.fields import validated


class Place(NamedTuple):
    """The row that a page starts beside, and which way the page goes from there."""

    value: str | None
    pk: int
    backwards: bool


class KeysetPagination(CursorPagination):
    """Cursor pages in the order of one field or annotation, then id. Rows with no value come last.

    DRF's cursor holds only the field's value, so it skips nulls, and repeats a page for ever
    once 1,000 rows tie. This one holds the id too.
    """

    ordering = "id"
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 200

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        refuse_unknown_parameters(view)  # Here, because every list has pages.
        (ordering,) = self.get_ordering(request, queryset, view)
        self.name = ordering.removeprefix("-")
        annotation = queryset.query.annotations.get(self.name)
        self.field = (
            annotation.output_field if annotation else queryset.model._meta.get_field(self.name)
        )
        self.descending = ordering.startswith("-")
        # Signed, so that its values can be trusted, and it is refused under another ordering.
        self.signer = signing.Signer(salt=f"cursor:{queryset.model._meta.label}:{ordering}")
        self.url = request.build_absolute_uri()
        place = self._read_cursor(request)
        size = self.get_page_size(request)

        rows: list[Model] = []
        for run in self._runs(queryset, place):
            if len(rows) <= size:
                rows += run[: size + 1 - len(rows)]
        self.rows, more = rows[:size], len(rows) > size

        if place and place.backwards:
            self.rows.reverse()
            self.has_previous, self.has_next = more, True
        else:
            self.has_previous, self.has_next = bool(place), more
        self.display_page_controls = self.has_previous or self.has_next
        return self.rows

    def get_page_size(self, request: Request) -> int:
        size = request.query_params.get("page_size") or self.page_size
        return min(validated("page_size", IntegerField(min_value=1), size), self.max_page_size)

    def get_next_link(self) -> str | None:
        return self._link(self.rows[-1], False) if self.rows and self.has_next else None

    def get_previous_link(self) -> str | None:
        return self._link(self.rows[0], True) if self.rows and self.has_previous else None

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        cursor, page_size = super().get_schema_operation_parameters(view)
        return [cursor, {**page_size, "schema": {"type": "integer", "minimum": 1}}]

    def _runs(self, rows: QuerySet[Any], place: Place | None) -> list[QuerySet[Any]]:
        """The rows beyond `place`, nearest first, as runs that are each one range of an index."""
        name = self.name
        backwards = bool(place and place.backwards)
        sign, beyond = ("-", "lt") if self.descending != backwards else ("", "gt")
        rows = rows.order_by(sign + name, sign + "pk")
        valued = rows.filter(**{f"{name}__isnull": False}) if self.field.null else rows
        nulls = rows.filter(**{name: None}) if self.field.null else rows.none()
        if place is None:
            return [valued, nulls]
        ties = rows.filter(**{name: place.value}).filter(**{f"pk__{beyond}": place.pk})
        if place.value is None:
            return [ties, valued] if backwards else [ties]
        further = rows.filter(**{f"{name}__{beyond}": place.value})
        if self.field.primary_key:
            return [further]
        return [ties, further] if backwards else [ties, further, nulls]

    def _link(self, row: Model, backwards: bool) -> str:
        value = getattr(row, self.name)
        place = Place(None if value is None else str(value), row.pk, backwards)
        return replace_query_param(self.url, "cursor", self.signer.sign_object(place))

    def _read_cursor(self, request: Request) -> Place | None:
        # One that is copied from a link into a form arrives with the link's escapes still in it.
        cursor = unquote(request.query_params.get("cursor", "")).strip()
        try:
            return Place(*self.signer.unsign_object(cursor)) if cursor else None
        except signing.BadSignature:
            raise ValidationError({"cursor": ["Not a cursor of this list and ordering."]}) from None
