"""Rows from JSON Lines: on each line, one shop as the API takes it."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache

from shops.importing.rows import BadFile, Row, header_key, wanted_headers

MAX_UNUSED = 200  # Every line could bring new keys.


def read_json_lines(
    lines: Iterable[str], chosen: dict[str, str], unused: list[str]
) -> Iterator[Row]:
    """The file's rows. Adds the keys that no field takes to `unused`."""
    wanted = wanted_headers(chosen)
    never_seen = dict(chosen)

    @lru_cache(MAX_UNUSED)
    def fields_of(key: str) -> list[str]:
        fields = [field for field, other in wanted.items() if other == header_key(key)]
        if not fields and repr(key) not in unused and len(unused) < MAX_UNUSED:
            unused.append(repr(key))
        for field in fields:
            never_seen.pop(field, None)
        return fields

    for line, text in enumerate(lines, 1):
        if text.isspace():
            continue
        row = Row(line, {}, {}, {})
        for key, value in _parse(text, row).items():
            for field in fields_of(key):
                if field in row.data:
                    row.errors[field] = f"The key {row.columns[field]} gives this field too."
                row.data[field], row.columns[field] = value, repr(key)
        if type(row.data.get("external_id")) is int:  # Most lists number their shops.
            row.data["external_id"] = str(row.data["external_id"])
        yield row
    if never_seen:
        raise BadFile(f"No line has the key {' or '.join(map(repr, never_seen.values()))}.")


def _parse(text: str, row: Row) -> dict[str, object]:
    try:
        if isinstance(parsed := json.loads(text), dict):
            return parsed
        cause = "It is another kind of value"
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, at character {error.pos + 1}"
    except (ValueError, RecursionError):
        cause = "A number is too long, or a value is nested too deeply"
    row.errors[""] = f"Each line must be one JSON object. {cause}."
    return {}
