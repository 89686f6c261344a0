"""Entries and invalidations in Redis. Each method is one round trip, and safe to repeat."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..clock import monotonic
from ..conf import config
from .client import Client

KEYS_PER_CALL = 1000  # Redis serves nobody else while a script runs.
CHANGES_KEPT = 100_000
TAGS_PER_POLL = 5000
LONGEST_LIFE_S = 365 * 86_400
BYTES_PER_RATION = 4096  # A larger entry counts as several.


class Mark(NamedTuple):
    """A moment in the history of invalidations."""

    epoch: bytes
    position: int


class Record(NamedTuple):
    """An entry on its way into Redis."""

    key: str
    lock_token: str  # Empty if it was loaded without the lock.
    mark: Mark
    tags: bytes
    value: bytes
    life_s: float
    rationed: bool


class Store:
    def __init__(self, client: Client) -> None:
        self._client = client

    def fetch(
        self, keys: Sequence[str], *, reading: bool = True
    ) -> tuple[Mark, dict[str, tuple[bytes, bytes]]]:
        """The present mark, and the tags and value of each entry that is current at it."""
        names = [f"value:{key}" for key in keys]
        epoch, position, *rest = self._client.run("fetch", names, int(reading))
        found = zip(keys, rest[::2], rest[1::2], strict=True)
        return Mark(epoch, position), {key: (tags, value) for key, tags, value in found if value}

    def save(self, group: str, records: list[Record]) -> tuple[int, list[int]]:
        """Store those that pass the fence, and release their locks.

        Returns the present position, and for each record whether it was stored. The rationed
        records of one group share SHOP_CACHE["REDIS_KEYS"].
        """
        sent, keys, args = monotonic(), [f"ration:{group}"], list[object]()
        for each in records:
            keys += f"value:{each.key}", f"lock:{each.key}", f"waiters:{each.key}"
            cost = each.rationed * (1 + (len(each.tags) + len(each.value)) // BYTES_PER_RATION)
            life_ms = max(1, int(min(each.life_s, LONGEST_LIFE_S) * 1000))
            args += each.lock_token, *each.mark, each.tags, each.value, life_ms, cost
        ration = config().redis_keys
        position, *stored = self._client.run("store", keys, ration, *args, needs_room=True)
        self._client.refusals.end(sent)
        return position, stored

    def invalidate(
        self, tags: Collection[str], progress: Sequence[int] = ()
    ) -> tuple[float, list[int]]:
        """Give these tags the next position, and note how far the change table has got.

        Returns the seconds since a lease last began, and the furthest progress noted before.
        """
        age_ms, *seen = self._client.run("invalidate", (), " ".join(tags), CHANGES_KEPT, *progress)
        return max(0, age_ms - 1) / 1000, seen  # Redis rounds to milliseconds.

    def poll(self, since: Mark) -> tuple[Mark, dict[str, int]]:
        """Begin a lease. Returns the present mark, and the position of each tag changed since."""
        epoch, position, news = self._client.run("poll", (), *since, TAGS_PER_POLL)
        changed = zip(news[::2], news[1::2], strict=True)
        return Mark(epoch, position), {tag.decode(): int(at) for tag, at in changed}

    def confirm(self, route: str, stamp: str) -> bytes:
        """The epoch, which is a new one if the database last had another stamp."""
        return self._client.run("confirm", (), route, stamp)

    def new_epoch(self) -> None:
        self._client.run("new_epoch")
