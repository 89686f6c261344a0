"""Comparing text as people type it."""

import re
import string
import unicodedata
from collections.abc import Iterable

# PostgreSQL's shops_fold(), in the migration that adds it, does what fold() does. A change to
# these tables needs a migration that replaces that function and rebuilds its indexes.
INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufe00-\ufe0f\ufeff"
# Those of Latin, Greek, Cyrillic, Hebrew and Arabic. Other scripts' marks are part of the spelling.
ACCENTS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f"
QUOTES = dict.fromkeys("‘’‚‛ʼ′", "'") | dict.fromkeys("“”„‟", '"')
# Letters that Unicode does not split into a plain letter and an accent.
LETTERS = dict(zip("øłđħıς", "oldhiσ", strict=True)) | {"ß": "ss", "æ": "ae", "œ": "oe"}

_IGNORED = re.compile(f"[{INVISIBLE}{ACCENTS}]")
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_PLAIN = str.maketrans(QUOTES | LETTERS)
_STRAIGHT = str.maketrans(QUOTES)
_FULL_WIDTH_OFFSET = ord("Ａ") - ord("A")
_NARROW = {ord(char) + _FULL_WIDTH_OFFSET: char for char in string.ascii_letters + string.digits}


def tidy(text: str) -> str:
    """The text with composed accents, no full-width letters or digits, and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_NARROW)).split())


def fold(text: str) -> str:
    """What a search compares: no letter case, accents, full-width forms or curly quotes."""
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text)).lower().translate(_PLAIN)
    return " ".join(unicodedata.normalize("NFC", bare).split())


def name_key(name: str) -> str:
    """What makes two names the same. Unlike fold() it keeps accents: pâte is not pâté."""
    plain = unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)).translate(_STRAIGHT)
    # Python folds Turkish İ to an i with a second dot. To people, and to PostgreSQL, it is an i.
    return tidy(plain).replace("İ", "i").casefold()


def spellings(name: str, known: Iterable[str]) -> list[str]:
    """Those known names that are the same as this one."""
    wanted = name_key(name)
    return [other for other in known if name_key(other) == wanted]
