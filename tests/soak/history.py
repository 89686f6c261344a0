"""What the processes did, as lines of JSON in one file. Times are the machine's monotonic clock.

A cell is a shop or a category, and has one writer. A write stores the time at which it began,
which is therefore its version.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple


class Write(NamedTuple):
    """Recorded before it begins, so that a killed writer leaves one in doubt, and after it ends."""

    cell: str
    version: float
    place: int | None  # The category that a shop is in afterwards. None if it is deleted.
    promise: str = ""  # "P3" or "P4". Empty while it may or may not have committed.
    returned: float = 0


class Read(NamedTuple):
    """The last of a run of reads that saw the same. If any of them was too old, this one was."""

    cell: str
    version: float | None  # None: no such shop.
    began: float
    ended: float
    call: str
    within: int | None = None  # The category in whose list it looked, if it did.


class Listing(NamedTuple):
    """Like a Read, of a category's shops. It also says of each other shop that it is not there."""

    category: int
    versions: dict[str, float]  # By cell.
    began: float
    ended: float
    call: str


class Tally(NamedTuple):
    process: int
    ended: float
    sources: dict[str, int]
    kinds: dict[str, int]
    slowest_s: float


class Failure(NamedTuple):
    what: str
    began: float
    ended: float


KINDS = {kind.__name__: kind for kind in (Write, Read, Listing, Tally, Failure)}


class History:
    def __init__(self, path):
        self._path = path

    def add(self, *records):
        # The newline comes first, so that a line cut short by a kill spoils no other.
        line = "\n" + json.dumps([[type(record).__name__, *record] for record in records])
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, line.encode())
        os.close(descriptor)

    def __iter__(self):
        with open(self._path) as lines:
            for line in lines:
                with suppress(json.JSONDecodeError):
                    yield from (KINDS[kind](*fields) for kind, *fields in json.loads(line))
