"""A cached answer, and its signed form in Redis."""

import hmac
import json
import struct
from dataclasses import dataclass
from hashlib import blake2b
from time import time
from typing import Any, Literal, Self

from ..redis.store import Mark, Record

Source = Literal["memory", "redis", "stale", "rebuilt", "waited", "bypass"]

NOWHERE = Mark(b"", 0)  # The mark of a load that cannot be stored.
CLOCK_SKEW_S = 60  # An entry from further in the future is not trusted: the clock was put back.

_RFC_9211 = {
    "memory": "hit",
    "redis": "hit",
    "stale": "hit",
    "rebuilt": "fwd=miss; stored",
    "waited": "fwd=miss; collapsed",
    "bypass": "fwd=bypass",
}
_HEADER = struct.Struct("!ddd34s?I")  # Three times, the ETag, `rationed`, the scopes' length.
_SIGNATURE_BYTES = 16


@dataclass(slots=True, eq=False)
class Entry:
    """Some bytes, or the fact that there are none. Callers share it, so do not change it."""

    key: str
    body: bytes | None
    etag: str
    tags: tuple[str, ...] = ()  # What it was read from. A change to any of them ends it.
    scopes: frozenset[str] = frozenset()  # What else its key must follow, such as a tenant.
    mark: Mark = NOWHERE  # When it was last known to be current.
    built_at: float = 0
    fresh_until: float = 0
    usable_until: float = 0
    rationed: bool = False  # Whether callers can think up any number of such keys.
    source: Source = "bypass"
    cause: str = ""  # Why it may be neither stored nor given to another caller, if so.
    was_read: bool = False  # From memory, since memory last looked for something to evict.

    @staticmethod
    def etag_of(body: bytes | None) -> str:
        return f'"{blake2b(body or b"", digest_size=16).hexdigest()}"'

    @property
    def data(self) -> Any:
        return self.body and json.loads(self.body)

    @property
    def cache_status(self) -> str:
        return f"shopcache; {_RFC_9211[self.source]}; detail={self.source}"

    def is_fresh(self, now: float) -> bool:
        return self.built_at - CLOCK_SKEW_S <= now < self.fresh_until

    def via(self, source: Source) -> "Entry":
        times = self.built_at, self.fresh_until, self.usable_until
        content = self.key, self.body, self.etag, self.tags, self.scopes, self.mark
        return Entry(*content, *times, self.rationed, source, self.cause)

    def pack(self, secret: bytes, lock_token: str) -> Record:
        tags, scopes = " ".join(self.tags).encode(), " ".join(self.scopes).encode()
        times = self.built_at, self.fresh_until, self.usable_until
        header = _HEADER.pack(*times, self.etag.encode(), self.rationed, len(scopes))
        value = header + scopes + (self.body or b"")
        value = _sign(secret, self.key, self.mark, tags, value) + value
        life_s = self.usable_until - time()
        return Record(self.key, lock_token, self.mark, tags, value, life_s, self.rationed)

    @classmethod
    def unpack(cls, secret: bytes, key: str, mark: Mark, tags: bytes, stored: bytes) -> Self | None:
        """None unless we wrote these bytes, under this key and in this epoch."""
        signature, value = stored[:_SIGNATURE_BYTES], stored[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, _sign(secret, key, mark, tags, value)):
            return None
        built_at, fresh_until, usable_until, etag, rationed, length = _HEADER.unpack_from(value)
        end = _HEADER.size + length
        scopes = frozenset(value[_HEADER.size : end].decode().split())
        content = key, value[end:] or None, etag.decode(), tuple(tags.decode().split()), scopes
        return cls(*content, mark, built_at, fresh_until, usable_until, rationed, "redis")


def _sign(secret: bytes, key: str, mark: Mark, tags: bytes, value: bytes) -> bytes:
    # The lengths keep anyone from passing off the end of a signed value as a whole one.
    signed = b"".join(b"%d:%b" % (len(p), p) for p in (key.encode(), mark.epoch, tags)) + value
    return blake2b(signed, key=secret, digest_size=_SIGNATURE_BYTES).digest()
