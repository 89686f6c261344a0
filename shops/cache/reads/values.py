"""What a statement's parameters and results are, as far as the cache cares."""

import re
from collections.abc import Iterable
from datetime import date, time
from enum import Enum
from typing import Any
from uuid import UUID

from ..changes.catalog import Kind

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d")  # SQLite is given text.
_TYPES: dict[Kind | None, Any] = {"integer": int, "text": str, "uuid": UUID, None: None}


def as_texts(values: Iterable[Any], kind: Kind | None) -> set[str] | None:
    """As a trigger records them, or None if any is not of the column's own type."""
    texts, wanted = set(), _TYPES[kind]
    for value in values:
        if type(value) is wanted:
            texts.add(str(value))
        elif wanted is int and isinstance(value, int) and not isinstance(value, bool | Enum):
            texts.add(str(int(value)))  # psycopg's own integer types.
        elif value is not None:
            return None
    return texts


def is_time(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_DATE_OR_TIME.match(value))
    if isinstance(value, list | tuple):
        return any(map(is_time, value))
    ends = getattr(value, "lower", None), getattr(value, "upper", None)  # Of a range.
    return any(isinstance(each, date | time) for each in (value, *ends))
