"""Comparing text as people type it."""

import unicodedata
from collections.abc import Iterable


def tidy(text: str) -> str:
    """The text with its accents composed, and single spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def spellings(text: str, known: Iterable[str]) -> list[str]:
    """Those known texts that differ from this one in spaces or letter case at most."""
    wanted = _folded(text)
    return [other for other in known if _folded(other) == wanted]


def _folded(text: str) -> str:
    # Python folds Turkish İ to an i with a second dot. To people, and to PostgreSQL, it is an i.
    return tidy(text).replace("İ", "i").casefold()
