"""Which rows of each table can change a query's result.

Each occurrence of a table gets the first rule that fits: by parameter, by returned rows, by
columns, or the whole table. Narrowing only saves misses, so whatever is in doubt is not narrowed.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlglot import exp

from ..changes.catalog import Catalog, Kind, Table
from .columns import columns_used, may_hide_a_column, without
from .plan import TableRead

MAX_PAGE = 250  # To name more rows than this costs more than it is likely to save.

Column = tuple[str, str]  # An alias in FROM, and one of its columns.


@dataclass(frozen=True)
class Bound:
    """A column of this kind equals one of these placeholders in every row that counts."""

    kind: Kind
    parameters: tuple[int, ...]


def table_reads(
    query: exp.Expr, catalog: Catalog, words: Counter[str], *, has_aggregates: bool
) -> list[TableRead]:
    narrowed: dict[int, list[TableRead]] = {}
    scopes: dict[int, Scope] = {}
    inner_words = without(query.expressions, words)  # No subquery's table is behind those outputs.
    for select in query.find_all(exp.Select):  # Outer ones come first.
        scope = scopes[id(select)] = Scope(select, catalog, scopes.get(id(_correlated(select))))
        returns_rows = select is query and not has_aggregates and _keeps_rows_apart(select)
        for alias, source in scope.sources.items():
            if alias in scope.tables:
                own_words = words if select is query else inner_words
                narrowed[id(source)] = scope.reads(alias, own_words, returns_rows=returns_rows)
    return [
        read
        for table in filter(is_real_table, query.find_all(exp.Table))
        for read in narrowed.get(id(table), [TableRead(table.name.lower())])
    ]


def is_real_table(node: exp.Expr) -> bool:
    """Not a subquery, a function or the name of a CTE."""
    if not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)):
        return False
    path: list[exp.Expr] = [node]
    while (parent := path[-1].parent) and not node.db:
        clause = next(filter(None, map(parent.args.get, ("with_", "with"))), None)
        for cte in clause.expressions if clause else ():
            if not clause.recursive and any(cte is each for each in path):  # type: ignore[union-attr]
                break  # A CTE sees only those before it.
            if _exact_name(cte.args["alias"].this) == _exact_name(node.this):
                return False
        path.append(parent)
    return True


class Scope:
    """One SELECT: its tables, and what its conditions say about their columns."""

    def __init__(self, select: exp.Select, catalog: Catalog, outer: "Scope | None") -> None:
        self._select, self._outer = select, outer
        self._joins = {_alias(join.this): join for join in select.args.get("joins") or ()}
        first = select.args.get("from_") or select.args.get("from")
        listed = [each.this for each in (first, *(select.args.get("joins") or ())) if each]
        self.sources = {_alias(source): source for source in listed}
        self._is_plain = (
            len(self.sources) == len(listed)
            and all(map(_is_plain_join, self._joins.values()))
            and all(map(_is_plain_source, listed))
            and not select.args.get("laterals")
        )
        self.tables: dict[str, Table] = {
            alias: catalog.tables[source.name.lower()]
            for alias, source in self.sources.items()
            if self._is_plain and is_real_table(source) and source.name.lower() in catalog.tables
        }
        self._bounds: dict[Column, Bound] = {}
        self._find_bounds()

    def reads(self, alias: str, words: Counter[str], *, returns_rows: bool) -> list[TableRead]:
        """`returns_rows` says that each row of the statement's result is one of this SELECT's."""
        select, table = self._select, self.tables[alias]
        # In PostgreSQL, any update can move a row among those that it ties with.
        may_tie = not self._is_ordered_by_key()
        if read := self._by_parameter(alias, table):
            # Of the rows with that value, a page shows only a few. A primary key has only one.
            if (
                returns_rows
                and not may_tie
                and _is_page(select)
                and read.column != table.recorded[0]
            ):
                return self._by_columns_and_rows(alias, read, words) or [read]
            return [read]
        whole = TableRead(table.name)
        if returns_rows and (read := self._by_returned_rows(alias, table, words)):
            return [read]
        if may_tie and _is_sliced(select):
            return [whole]
        if returns_rows and (reads := self._by_columns_and_rows(alias, whole, words)):
            return reads
        if returns_rows and may_tie:
            return [whole]
        return [replace(whole, used=columns_used(select, alias, table, words))]

    def _is_ordered_by_key(self) -> bool:
        first = next(iter(self.tables))
        keys = [(first, key) for key in self.tables[first].recorded[:1]]
        terms = () if self._select.is_star else self._order_terms()
        return any(self._column(each.unalias()) in keys for each in terms)

    def _by_parameter(self, alias: str, table: Table) -> TableRead | None:
        for column in table.recorded:
            if bound := self._bounds.get((alias, column)):
                return TableRead(table.name, column, bound.parameters)
        return None

    def _by_returned_rows(self, alias: str, table: Table, words: Counter[str]) -> TableRead | None:
        """For a table that one foreign key leads to, and that only adds columns to the rows."""
        if not (link := self._link_to(alias)) or not self._only_adds_columns(alias):
            return None
        if may_hide_a_column(self._select, self.tables.values(), words):
            return None
        _, (_, column), _ = link
        return self._returned(table, column, link[:2])

    def _by_columns_and_rows(
        self, alias: str, among: TableRead, words: Counter[str]
    ) -> list[TableRead]:
        """Every column matters in the returned rows, and in the rest only those that choose."""
        table, choosing = self.tables[alias], set(map(id, self._choosing_clauses()))
        only_shown = [each for each in self._select.expressions if id(each) not in choosing]
        used = columns_used(self._select, alias, table, without(only_shown, words))
        for key in table.recorded[:1] if used is not None else ():
            if key in table.not_null and (shown := self._returned(table, key, ((alias, key),))):
                return [replace(among, used=used), replace(shown, most_rows=MAX_PAGE)]
        return []

    def _returned(self, table: Table, key: str, holders: tuple[Column, ...]) -> TableRead | None:
        """The rows whose key is in the result, if it has one of the columns that hold that key."""
        for place, output in enumerate(self._select.expressions):
            if key in table.recorded and self._column(output.unalias()) in holders:
                return TableRead(table.name, key, output=place)
        return None

    def _find_bounds(self) -> None:
        where = self._select.args.get("where")
        # Each term, with the one table that it limits if it is in the ON of a left join.
        terms: list[tuple[exp.Expr, str | None]] = [(t, None) for t in _terms(where and where.this)]
        for alias, join in self._joins.items():
            terms += [(t, alias if join.side else None) for t in _terms(join.args.get("on"))]
        known = -1
        while known < (known := len(self._bounds)):
            for term, only in terms:
                for side, others in _equalities(term):
                    column = self._column(side)
                    if column and column not in self._bounds and only in (None, column[0]):
                        self._bind(column, others)

    def _bind(self, column: Column, others: list[exp.Expr]) -> None:
        if not (kind := self._kind(column)):
            return
        if all(isinstance(each, exp.Placeholder) and each.name[1:].isdigit() for each in others):
            self._bounds[column] = Bound(kind, tuple(int(each.name[1:]) for each in others))
        elif len(others) == 1 and (bound := self._bound_of(others[0])) and bound.kind == kind:
            self._bounds[column] = bound

    def _bound_of(self, node: exp.Expr) -> Bound | None:
        if column := self._column(node):
            return self._bounds.get(column)
        is_outer = isinstance(node, exp.Column) and node.table.lower() not in ("", *self.sources)
        return self._outer._bound_of(node) if is_outer and self._is_plain and self._outer else None

    def _column(self, node: exp.Expr) -> Column | None:
        """The column of one of this SELECT's own tables that `node` names, if it is one."""
        if not isinstance(node := node.unnest(), exp.Column) or node.db:
            return None
        alias, name = node.table.lower(), node.name.lower()
        if not alias and len(self.sources) == 1:
            (alias,) = self.sources
        return (alias, name) if alias in self.tables and name in self.tables[alias].kinds else None

    def _kind(self, column: Column) -> Kind | None:
        return self.tables[column[0]].kinds[column[1]]

    def _link_to(self, alias: str) -> tuple[Column, Column, exp.Join] | None:
        """The enforced foreign key that a join follows to this table, its target, and the join."""
        if alias in self._joins:
            join = self._joins[alias]
        elif not self._joins or (join := next(iter(self._joins.values()))).side:
            return None  # The first table counts only if the second is joined to it both ways.
        terms = _terms(join.args.get("on"))
        for side, others in _equalities(terms[0]) if len(terms) == 1 else ():
            key, target = self._column(others[0]), self._column(side)
            if key and target and len(others) == 1 and key[0] != target[0] == alias:
                refers_to = self.tables[key[0]].foreign_keys.get(key[1])
                is_exact = self._kind(key) and self._kind(key) == self._kind(target)
                if is_exact and refers_to == (self.tables[alias].name, target[1]):
                    return key, target, join
        return None

    def _only_adds_columns(self, alias: str, seen: tuple[str, ...] = ()) -> bool:
        """Whether nothing in this table can drop a row, or move one past a limit."""
        if alias in seen or not (link := self._link_to(alias)):
            return False
        _, target, own_join = link
        if any(_may_involve(clause, target) for clause in self._choosing_clauses()):
            return False
        return all(
            self._keeps_every_row(other) and self._only_adds_columns(other, (*seen, alias))
            for other, join in self._joins.items()
            if join is not own_join and _may_involve(join, target)
        )

    def _keeps_every_row(self, alias: str) -> bool:
        """An inner join drops the rows whose foreign key is NULL."""
        if not (link := self._link_to(alias)):
            return False
        (table, key), _, join = link
        return bool(join.side) or key in self.tables[table].not_null

    def _choosing_clauses(self) -> Iterator[exp.Expr]:
        select = self._select
        yield from filter(None, [select.args.get("where")])
        for term in self._order_terms() if _is_sliced(select) else ():
            # psycopg may make a placeholder a column's number.
            yield from select.expressions if isinstance(term, exp.Placeholder) else [term]

    def _order_terms(self) -> Iterator[exp.Expr]:
        order = self._select.args.get("order")
        for term in (each.this for each in order.expressions) if order else ():
            while isinstance(term, exp.Paren | exp.Collate):
                term = term.this
            yield self._select.expressions[int(term.name) - 1] if term.is_int else term


def _is_sliced(select: exp.Select) -> bool:
    return bool(select.args.get("limit") or select.args.get("offset"))


def _is_page(select: exp.Select) -> bool:
    limit = select.args.get("limit") and select.args["limit"].expression
    return bool(limit and limit.is_int and int(limit.name) <= MAX_PAGE)


def _keeps_rows_apart(select: exp.Select) -> bool:
    """Whether each row of its result has known columns, which owe nothing to any other row."""
    return not (
        any(map(select.args.get, ("distinct", "group", "having", "qualify", "windows")))
        or select.find(exp.Window)
        or any(each.is_star for each in select.expressions)
    )


def _may_involve(clause: exp.Expr, key: Column) -> bool:
    """Whether it may use that table. Its key does not count: the foreign key fixes its value."""
    return any(
        not column.table or (column.table.lower() == key[0] and column.name.lower() != key[1])
        for column in clause.find_all(exp.Column)
    )


def _terms(condition: exp.Expr | None) -> list[exp.Expr]:
    """The parts that must all hold."""
    if condition is None:
        return []
    while isinstance(condition, exp.Paren):
        condition = condition.this
    if isinstance(condition, exp.And):
        return [term for part in condition.flatten(unnest=False) for term in _terms(part)]
    return [condition]


def _equalities(term: exp.Expr) -> Iterator[tuple[exp.Expr, list[exp.Expr]]]:
    """Each side of the term, with the values that it must be among."""
    if isinstance(term, exp.EQ):
        yield term.left, [term.right.unnest()]
        yield term.right, [term.left.unnest()]
    elif isinstance(term, exp.In) and term.expressions:
        yield term.this, [each.unnest() for each in term.expressions]


def _correlated(select: exp.Select) -> exp.Expr | None:
    """The SELECT for whose rows this one is run, if it is in that one's columns or its WHERE."""
    node: exp.Expr = select
    while node.parent and not isinstance(node.parent, exp.Select | exp.With):
        node = node.parent
    is_inside = isinstance(node.parent, exp.Select) and node.arg_key in ("expressions", "where")
    return node.parent if is_inside else None


def _is_plain_join(join: exp.Join) -> bool:
    kinds = ("", "INNER", "OUTER", "CROSS")
    return (
        join.side in ("", "LEFT")
        and join.kind in kinds
        and not (join.method or join.args.get("using"))
    )


def _is_plain_source(source: exp.Expr) -> bool:
    """Not a join in parentheses, nor something that renames columns or sees its neighbours."""
    if isinstance(source, exp.Subquery):
        return isinstance(source.this, exp.Query)
    is_named = isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)
    return is_named and not (source.args.get("joins") or source.alias_column_names)


def _alias(source: exp.Expr) -> str:
    return source.alias_or_name.lower()


def _exact_name(identifier: exp.Identifier) -> str:
    return identifier.name if identifier.quoted else identifier.name.lower()
