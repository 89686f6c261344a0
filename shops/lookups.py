"""Comparing a column as people type it, alike on every database. See `shops.text.fold`.

    Shop.objects.filter(area__folded="SAN NICOLAS")
    Shop.objects.filter(name__contains_any_case="joyeria")

The database folds the text as it reads it. No folded copy is stored, so none can go stale when
another program writes a row.
"""

from typing import Any

from django.db.models import Lookup, Transform, Value
from django.db.models.lookups import Contains

from shops.text import fold

MAX_SEARCH_LENGTH = 200


class Folded(Transform):
    lookup_name = "folded"
    function = "shops_fold"
    bilateral = True

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        # A call into Python is slow, and ASCII or Chinese with single spaces needs none.
        text, params = compiler.compile(self.lhs)
        return (
            f"CASE WHEN {text} GLOB '*[^ -~一-鿿]*' OR instr({text}, '  ') "
            f"THEN {self.function}({text}) ELSE lower(trim({text})) END",
            tuple(params) * 4,
        )


class ContainsAnyCase(Lookup):
    """`folded__contains` as one lookup, for the admin's `search_fields`."""

    lookup_name = "contains_any_case"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return compiler.compile(Contains(Folded(self.lhs), Value(self.rhs)))


def add_fold_to_sqlite(connection: Any, **_: object) -> None:
    """Receives connection_created. No index uses the function, so other programs need none."""
    if connection.vendor == "sqlite":
        connection.connection.create_function(Folded.function, 1, fold, deterministic=True)
