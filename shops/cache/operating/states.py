"""What Redis holds for a row. Looking neither loads it nor counts as a read."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import time
from typing import Any

from ..declaration import ModelCache
from ..entry import Entry
from ..errors import Unavailable


@dataclass(frozen=True)
class State:
    entry: Entry | None = None
    lock_holder: str = ""  # host:pid
    problem: str = ""  # Why Redis could not be asked.

    @property
    def summary(self) -> str:
        if self.problem:
            return "Unknown"
        if not self.entry:
            return "Rebuilding" if self.lock_holder else "Not cached"
        if not self.entry.body:
            return "Cached as missing"
        return "Fresh" if time() < self.entry.fresh_until else "Expired"

    @property
    def age(self) -> str:
        return duration(time() - self.entry.built_at) if self.entry else ""

    @property
    def time_left(self) -> str:
        return duration(self.entry.fresh_until - time()) if self.entry else ""


def states(cache: ModelCache, pks: Sequence[Any]) -> list[State]:
    """A state for each key, from one round trip."""
    reader, names = cache.reader(), list(map(cache.ids.name, pks))
    keys = [f"{kind}:{name}" for name in names for kind in ("entry", "lock")]
    try:
        epoch, *values = reader.runtime.store.run("inspect", keys, reader.shape)
    except Unavailable as error:
        return [State(problem=str(error))] * len(names)
    return [
        State(
            Entry.unpack(name, reader.shape, epoch, stored),
            token.decode(errors="replace").rsplit(":", 1)[0],
        )
        for name, stored, token in zip(names, values[::2], values[1::2], strict=True)
    ]


def duration(seconds: float) -> str:
    for unit, length_s in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds // length_s:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"
