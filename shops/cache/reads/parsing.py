"""From an SQL text to its plan. sqlglot is slow to import, so only the first load imports this."""

import re
from collections import Counter

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Token, TokenType

from ..changes.catalog import Catalog
from ..conf import config
from . import causes, functions
from .narrowing import is_real_table, table_reads
from .plan import Plan

_DIALECTS = {"postgresql": "postgres", "sqlite": "sqlite"}
# sqlglot lacks these. `||` binds as tightly, and says as little about which rows are read.
_TRIGRAM_OPERATORS = re.compile(r" (<<<?->|%>>?) ")
_PLACEHOLDER = [TokenType.L_PAREN, TokenType.COLON]  # How one begins once it is numbered.


def plan_of(sql: str, catalog: Catalog) -> Plan:
    dialect = sqlglot.Dialect.get_or_raise(_DIALECTS[catalog.vendor])
    sql = _TRIGRAM_OPERATORS.sub(" || ", sql)
    try:
        tokens = dialect.tokenize(sql)
        if not tokens or tokens[0].text.upper() not in ("SELECT", "WITH", "VALUES", "("):
            return Plan(cause=causes.NOT_A_READ)
        query, *others = filter(None, dialect.parser().parse(tokens, sql))
        if others or query.find(exp.DML, exp.Into, exp.Lock, exp.Command):
            return Plan(cause=causes.NOT_A_READ)
        return _plan(query, tokens, catalog)
    except (SqlglotError, RecursionError):
        return Plan(cause=causes.UNPARSED)


def _plan(query: exp.Expr, tokens: list[Token], catalog: Catalog) -> Plan:
    calls, bare, texts = _words(tokens)
    # In `WITH areas (name)`, the word names a result and calls nothing.
    results = [alias.name.lower() for alias in query.find_all(exp.TableAlias) if alias.columns]
    called = set(Counter(name for name, _ in calls) - Counter(results))
    known = functions.KEYWORDS | functions.PURE | functions.CLOCKS | catalog.pure_functions
    named = {name.strip().lower() for name in config().pure_functions}
    unknown = called.difference(known, named, functions.DATE_FUNCTIONS)
    for name in sorted(unknown | (bare & functions.BARE_IMPURE)):
        return Plan(cause=causes.impure(name))
    for test in query.find_all(exp.In):
        if isinstance(test.args.get("field"), exp.Column):  # SQLite's `x IN some_table`.
            return Plan(cause=causes.UNPARSED)
    for table in filter(is_real_table, query.find_all(exp.Table)):
        if catalog.vendor == "sqlite" and table.db.lower() not in ("", "main"):
            return Plan(cause=causes.unwatchable(table.name, "is in an attached database"))
    clocks = called & functions.CLOCKS or bare & functions.BARE_CLOCKS
    lacks_a_time = any(count < functions.DATE_FUNCTIONS.get(name, 0) for name, count in calls)
    words = Counter(token.text.lower() for token in tokens)
    return Plan(
        table_reads(query, catalog, words, has_aggregates=_has_aggregates(tokens)),
        asks_the_time=bool(clocks or lacks_a_time or texts & functions.TEXT_CLOCKS),
    )


def _has_aggregates(tokens: list[Token]) -> bool:
    """One in the outermost WHERE belongs to a subquery, and so does not count."""
    outside, depth, in_where = [], 0, False
    for token in tokens:
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if depth == 0 and token.token_type in (TokenType.WHERE, TokenType.ORDER_BY):
            in_where = token.token_type == TokenType.WHERE
        outside += [] if in_where else [token]
    return any(
        name in functions.AGGREGATES and not (name in ("min", "max") and arguments > 1)  # SQLite's.
        for name, arguments in _words(outside)[0]
    )


def _words(tokens: list[Token]) -> tuple[list[tuple[str, int]], set[str], set[str]]:
    """Calls with their numbers of arguments, bare words and strings. The tree renames functions."""
    calls, bare, texts = [], set(), set()
    kinds = [token.token_type for token in tokens]
    for place, token in enumerate(tokens):
        word, before, after = token.text.lower(), kinds[place - 1], kinds[place + 1 : place + 3]
        if token.token_type == TokenType.STRING:
            texts.add(word.strip())
        elif before == TokenType.DCOLON:  # A type.
            continue
        elif after[:1] == [TokenType.L_PAREN] and after != _PLACEHOLDER:
            if token.token_type == TokenType.IDENTIFIER:
                calls.append((word, _count_arguments(kinds, place)))
            elif word[0].isalpha() or word[0] == "_":  # Its last word, if it is like GROUP BY.
                calls.append((word.split()[-1], _count_arguments(kinds, place)))
        elif token.token_type != TokenType.IDENTIFIER and before != TokenType.DOT:
            bare.add(word)
    return calls, bare, texts


def _count_arguments(kinds: list[TokenType], name_place: int) -> int:
    depth = commas = 0
    for place in range(name_place + 1, len(kinds)):
        depth += (kinds[place] == TokenType.L_PAREN) - (kinds[place] == TokenType.R_PAREN)
        commas += depth == 1 and kinds[place] == TokenType.COMMA
        if depth == 0:
            break
    return commas + (place > name_place + 2)
