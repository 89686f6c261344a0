"""Comparing text as people type it."""

import unicodedata
from collections.abc import Iterable


def tidy(text: str) -> str:
    """The text with its accents composed, and single spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def spellings(text: str, known: Iterable[str]) -> list[str]:
    """Those known texts that differ from this one in spaces or letter case at most."""
    wanted = tidy(text).casefold()
    return [other for other in known if tidy(other).casefold() == wanted]
