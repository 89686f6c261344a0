"""From an SQL text to its plan. sqlglot is slow to import, so only the first load imports this."""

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


def plan_of(sql: str, catalog: Catalog) -> Plan:
    dialect = sqlglot.Dialect.get_or_raise(_DIALECTS[catalog.vendor])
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
    called, bare, texts = _words(tokens)
    # In `WITH areas (name)`, the word names a result and calls nothing.
    called -= {alias.name.lower() for alias in query.find_all(exp.TableAlias) if alias.columns}
    known = functions.KEYWORDS | functions.PURE | functions.CLOCKS | catalog.pure_functions
    unknown = called - known - {name.strip().lower() for name in config().pure_functions}
    for name in sorted(unknown | (bare & functions.BARE_IMPURE)):
        return Plan(cause=causes.impure(name))
    for test in query.find_all(exp.In):
        if isinstance(test.args.get("field"), exp.Column):  # SQLite's `x IN some_table`.
            return Plan(cause=causes.UNPARSED)
    for table in filter(is_real_table, query.find_all(exp.Table)):
        if catalog.vendor == "sqlite" and table.db.lower() not in ("", "main"):
            return Plan(cause=causes.unwatchable(table.name, "is in an attached database"))
    clocks = called & functions.CLOCKS or bare & functions.BARE_CLOCKS
    return Plan(
        table_reads(query, catalog, has_aggregates=bool(called & functions.AGGREGATES)),
        asks_the_time=bool(clocks or texts & functions.TEXT_CLOCKS),
    )


def _words(tokens: list[Token]) -> tuple[set[str], set[str], set[str]]:
    """Names that are called, bare words and string literals. The tree renames functions."""
    called, bare, texts = set(), set(), set()
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        word, follows = token.text.lower(), before and before.token_type
        if token.token_type == TokenType.STRING:
            texts.add(word.strip())
        elif follows in (TokenType.COLON, TokenType.DCOLON):  # A placeholder, or a type.
            continue
        elif after and after.token_type == TokenType.L_PAREN:
            if token.token_type == TokenType.IDENTIFIER:
                called.add(word)
            elif word[0].isalpha() or word[0] == "_":
                called.add(word.split()[-1])  # Of a keyword such as GROUP BY.
        elif token.token_type != TokenType.IDENTIFIER and follows != TokenType.DOT:
            bare.add(word)
    return called, bare, texts
