"""Comparing a column as people type it, alike on every database. See `shops.text.fold`.

    Category.objects.filter(name__folded="JOYERIA")
    Shop.objects.filter(area__equals_any_case="SAN NICOLAS")
    Shop.objects.filter(name__contains_any_case="joyeria")

The database folds the text as it reads it. No folded copy is stored, so none can go stale when
another program writes a row.
"""

import re
from typing import Any

from django.db.models import Lookup, Transform, Value
from django.db.models.expressions import RawSQL
from django.db.models.lookups import Contains, Exact

from shops.text import fold

MAX_SEARCH_LENGTH = 200
# On SQLite a call into Python is slow, and ASCII and Chinese characters need none.
NEEDS_PYTHON = "GLOB '*[^ -~一-鿿]*'"
# PostgreSQL's trigram index needs three characters, or one that is Chinese, Japanese or Korean.
TOO_SHORT_FOR_THE_INDEX = re.compile("[^\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]{1,2}")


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


class EqualsAnyCase(Lookup):
    """The same as `folded`, for an indexed column whose values many rows share."""

    lookup_name = "equals_any_case"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return compiler.compile(Exact(Folded(self.lhs), self.rhs))

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        """No index has folded text, so hop from value to value in the plain one, and fold those."""
        text, _ = compiler.compile(self.lhs)
        field, quote = self.lhs.target, connection.ops.quote_name
        column = quote(field.column)
        least = f"SELECT min({column}) FROM {quote(field.model._meta.db_table)}"
        folded, _ = compiler.compile(Folded(RawSQL("known.spelling", [])))
        return (
            f"{text} IN (WITH RECURSIVE known (spelling) AS ({least} UNION ALL "
            f"SELECT ({least} WHERE {column} > known.spelling) FROM known "
            f"WHERE known.spelling IS NOT NULL) "
            f"SELECT known.spelling FROM known WHERE {folded} = %s)",
            (fold(self.rhs),),
        )


class ContainsAnyCase(Lookup):
    """Whether the folded column contains the folded text."""

    lookup_name = "contains_any_case"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return compiler.compile(Contains(Folded(self.lhs), Value(self.rhs)))

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        """Where every row must be read, plain ASCII is spared the call of the function."""
        word = fold(self.rhs)
        if not TOO_SHORT_FOR_THE_INDEX.fullmatch(word):
            return self.as_sql(compiler, connection)
        text, params = compiler.compile(self.lhs)
        return (
            f"CASE WHEN length({text}) < octet_length({text}) THEN {Folded.function}({text}) "
            f'ELSE lower({text} COLLATE "C") END LIKE %s',
            (*params * 4, f"%{connection.ops.prep_for_like_query(word)}%"),
        )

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
