"""What reading a file gives, whatever its format."""

from typing import Any, NamedTuple

from shops.serializers import ShopSerializer
from shops.text import fold

FIELDS = [name for name, field in ShopSerializer().fields.items() if not field.read_only]


class BadFile(Exception):
    """The file cannot be imported, even without its bad rows."""


class Row(NamedTuple):
    line: int
    data: dict[str, Any]  # By field, as the API takes it.
    columns: dict[str, str]  # Where each field came from, for messages.
    errors: dict[str, str]  # By field, or under "" for the row as a whole.


def header_key(header: str) -> str:
    """The same for "Avg price" and "avg_price"."""
    folded = fold(header)
    return "".join(char for char in folded if char not in " _-.:*") or folded


def wanted_headers(chosen: dict[str, str]) -> dict[str, str]:
    """Each field's header key: the one chosen with --column, or else its own name if it is free."""
    keys = {field: header_key(header) for field, header in chosen.items()}
    own = {field: header_key(field) for field in FIELDS}
    return {field: key for field, key in own.items() if key not in keys.values()} | keys
