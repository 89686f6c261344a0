"""Comparing text as people type it, the same way on every database."""

import unicodedata


def tidy(text: str) -> str:
    """One spelling of the text: accents composed, and single spaces between words only."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(text: str) -> str:
    """Equal for two texts that differ only in spaces or letter case."""
    return tidy(text).casefold()
