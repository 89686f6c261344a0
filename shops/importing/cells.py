"""A spreadsheet's cell, as the value that the API takes."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any

_GROUPED = re.compile(r"([1-9]\d{0,2}([ ,.'’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Only where a URL starts or the cell ends, since a URL can hold these characters too.
_BETWEEN_URLS = re.compile(r"(?<![\s,;|])[\s,;|]++(?=https?://|$)", re.IGNORECASE)


class BadCell(Exception):
    pass


def _small_number(text: str) -> str | None:
    """One that is below 1,000, so that a comma can only be a decimal comma."""
    text = unicodedata.normalize("NFKC", text)
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-") or None


def _large_number(text: str) -> str | None:
    text = unicodedata.normalize("NFKC", text)
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise BadCell("This may be thousands or decimals. Write it with no thousands separator.")
    if grouped := _GROUPED.fullmatch(text):
        whole, separator, decimals = grouped.groups("0")
        return f"{whole.replace(separator, '')}.{decimals}"
    return _small_number(text)


def _count(text: str) -> str | None:
    if _THOUSANDS_OR_DECIMALS.fullmatch(text) and not text.endswith("000"):
        return re.sub("[.,]", "", text)  # As decimals it would not be a whole number.
    return _large_number(text) or "0"


def _urls(text: str) -> Any:
    if not text.startswith("["):
        return [url for url in _BETWEEN_URLS.split(text) if url]
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadCell("Give URLs with commas between them, or a JSON list.") from None


# Each takes a cell with no space around it. Any other field takes the text as it is.
READERS: dict[str, Callable[[str], Any]] = {
    "longitude": _small_number,
    "latitude": _small_number,
    "rating": _small_number,
    "avg_price": _large_number,
    "sold": _count,
    "review_count": _count,
    "images": _urls,
}
