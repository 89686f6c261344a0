"""Tags name what a load read and what a write changed. They are hashed: a value may be a secret.

Each begins with its table's tag, and invalidating any of them invalidates that one too.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from hashlib import blake2b

PRESENCE = ""  # As a column's name: whether the row is there at all.


@cache
def table(name: str) -> str:
    """Any change to the table."""
    return blake2b(name.encode(), digest_size=4).hexdigest()


def bulk(name: str) -> str:
    """A change to rows that cannot be told. Whatever reads only some rows depends on this too."""
    return table(name) + "!"


def unnamed_rows(name: str) -> str:
    """Rows read by another column than the primary key. Only `invalidate` changes this."""
    return table(name) + "~"


def rows(name: str, column: str, values: Iterable[str]) -> list[str]:
    """A change to a row that had, or now has, one of these values."""
    start = table(name)
    return [
        start + blake2b(f"{column}={value}".encode(errors="replace"), digest_size=8).hexdigest()
        for value in values
    ]


def columns(among: Iterable[str], names: Iterable[str]) -> list[str]:
    """A change to one of these columns, in a row that one of the tags in `among` covers."""
    endings = list(map(table, names))
    return [tag + ending for tag in among for ending in endings]


def widen(found: set[str], limit: int) -> set[str]:
    """At most about `limit` tags that cover these: the tables with the most are taken whole."""
    if len(found) <= limit:
        return found
    length = len(table(""))
    for name, count in Counter(tag[:length] for tag in found).most_common():
        if len(found) > limit and count > 1:
            found = {tag for tag in found if not tag.startswith(name)} | {name}
    return found
