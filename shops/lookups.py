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
# On SQLite a call into Python is slow, and ASCII and Chinese characters need none.
NEEDS_PYTHON = "GLOB '*[^ -~一-鿿]*'"


class Folded(Transform):
    lookup_name = "folded"
    function = "shops_fold"
    bilateral = True

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        text, params = compiler.compile(self.lhs)
        return (
            f"CASE WHEN {text} {NEEDS_PYTHON} OR instr({text}, '  ') "
            f"THEN {self.function}({text}) ELSE lower(trim({text})) END",
            tuple(params) * 4,
        )


class ContainsAnyCase(Lookup):
    """Whether the folded column contains the folded text."""

    lookup_name = "contains_any_case"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return compiler.compile(Contains(Folded(self.lhs), Value(self.rhs)))

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        """Four times as quick for one word: spaces cannot matter, and LIKE knows ASCII's case."""
        word = fold(self.rhs)
        if " " in word:
            return self.as_sql(compiler, connection)
        text, params = compiler.compile(self.lhs)
        return (
            f"CASE WHEN length({text}) < length(CAST({text} AS BLOB)) AND {text} {NEEDS_PYTHON} "
            f"THEN {Folded.function}({text}) ELSE {text} END LIKE %s ESCAPE '\\'",
            (*params * 5, f"%{connection.ops.prep_for_like_query(word)}%"),
        )


def add_fold_to_sqlite(connection: Any, **_: object) -> None:
    """Receives connection_created. No index uses the function, so other programs need none."""
    if connection.vendor == "sqlite":
        connection.connection.create_function(Folded.function, 1, fold, deterministic=True)
