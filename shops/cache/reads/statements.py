"""A statement as it was run: its plan, and the values of its placeholders."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..changes.catalog import Catalog
from . import causes
from .plan import Plan

MAX_SQL_LENGTH = 100_000  # Without its lists of placeholders.
PLANS_KEPT = 1000

_PLACEHOLDERS = re.compile(
    r"%%|%(?:\((?P<name>\w+)\))?s"
    r"|(?<=IN \()(?:(?:%s, )+%s|(?:\(%s\), )*\(%s\))(?=\))"
    # How Django spells a list when it prefetches a foreign key on SQLite.
    r"""|(?<=\()(?P<column>"\w+"\."\w+") = %s(?: OR (?P=column) = %s)+(?=\))"""
)
_HARMLESS = re.compile(
    r'(BEGIN( \w+)?|(RELEASE |ROLLBACK TO )?SAVEPOINT "?\w+"?'
    r"|SELECT oid, typarray FROM pg_type WHERE typname = %s)"  # Django asks this on connecting.
)


def understand(sql: str, params: Any, catalog: Catalog) -> tuple[Plan, list[list[Any]]]:
    """The plan, and the values for each placeholder that it numbers."""
    if _HARMLESS.fullmatch(sql):
        return Plan(), []
    text, places = (sql, []) if params is None else (_number if len(sql) > 5000 else _known)(sql)
    if len(text) > MAX_SQL_LENGTH:
        return Plan(cause=causes.UNPARSED), []
    if isinstance(params, Mapping):
        return _plan(text, catalog), [[params[name]] for name in places]
    return _plan(text, catalog), [list(params[place]) for place in places]


def _number(sql: str) -> tuple[str, list[Any]]:
    """Number the placeholders. A list of them becomes one, so that all lengths share a plan."""
    places: list[Any] = []

    def number(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        start = places[-1].stop if places and not match["name"] else 0
        places.append(match["name"] or slice(start, start + match[0].count("%s")))
        placeholder = f"(:p{len(places) - 1})"  # Bare, its colon could pass for JSON's.
        return f"{match['column']} IN ({placeholder})" if match["column"] else placeholder

    return _PLACEHOLDERS.sub(number, sql), places


_known = lru_cache(maxsize=PLANS_KEPT)(_number)


@lru_cache(maxsize=PLANS_KEPT)
def _plan(text: str, catalog: Catalog) -> Plan:
    from .parsing import plan_of

    return plan_of(text, catalog)
