"""`name__contains_any_case="é"`: `icontains` for every alphabet, on every database.

SQLite knows the letter case of ASCII only, and so does PostgreSQL in the C locale. So the
pattern itself lists each letter's cases, and the database compares nothing but characters.
"""

import functools
import glob
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.db.models import Lookup

LAST_CASED_LETTER = 0x1E943
MAX_SEARCH_LENGTH = 200


def _lower(letter: str) -> str:
    # By way of the capital, which joins letters that share one, such as Greek's two sigmas.
    capital = letter.upper()
    return (capital if len(capital) == 1 else letter).lower()[0]


@functools.cache
def _cases() -> dict[str, str]:
    """Each letter that has cases, with all of them."""
    groups: dict[str, str] = defaultdict(str)
    for letter in map(chr, range(LAST_CASED_LETTER + 1)):
        if letter.lower() != letter.upper():
            groups[_lower(letter)] += letter
    return {letter: group for group in groups.values() for letter in group}


def _pattern(text: str, escape: Callable[[str], str]) -> str:
    cases = _cases()
    letters = unicodedata.normalize("NFC", text)
    return "".join(f"[{cases[char]}]" if char in cases else escape(char) for char in letters)


class ContainsAnyCase(Lookup):
    lookup_name = "contains_any_case"

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} GLOB %s", (*params, f"*{_pattern(self.rhs, glob.escape)}*")

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} ~ %s", (*params, _pattern(self.rhs, re.escape))
