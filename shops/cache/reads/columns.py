"""Which columns of a table a query uses. A write to any other cannot change its result."""

from collections import Counter
from collections.abc import Iterable

from sqlglot import exp

from ..changes.catalog import Table


def columns_used(
    select: exp.Select, alias: str, table: Table, words: Counter[str]
) -> frozenset[str] | None:
    """Those that are among these words, or None if it may use them all.

    It goes by words, since the parser takes a few columns for something else.
    """
    if any(not isinstance(star.parent, exp.Count) for star in select.find_all(exp.Star)):
        return None
    for column in select.find_all(exp.Column):
        if column.table.lower() in ("", alias) and column.name.lower() not in table.kinds:
            return None  # It may be the whole row, or a hidden column.
    used = frozenset(name for name in table.kinds if words[name.lower()] > 0)
    return used if used.issubset(table.compared) else None


def without(outputs: Iterable[exp.Expr], words: Counter[str]) -> Counter[str]:
    """A statement's words, less those with which these outputs just show a column."""
    words = words.copy()
    for output in outputs:
        name = output.unalias().name.lower()
        # Under another name, an output may be used elsewhere.
        if isinstance(output.unalias(), exp.Column) and output.output_name.lower() == name:
            words[name] -= 2 if output.alias else 1
    return words


def may_hide_a_column(select: exp.Select, tables: Iterable[Table], words: Counter[str]) -> bool:
    """The parser sees no column `x` in `f(x -> 'a')`, nor in `date_trunc(x, ...)`."""
    found = Counter(
        each.name.lower()
        for each in select.find_all(exp.Identifier)
        if not isinstance(each.parent, exp.Lambda)
    )
    names = (name.lower() for table in tables for name in table.kinds)
    return any(words[name] > found[name] for name in names)
