"""A cached answer, and its form in Redis."""

import json
import random
import struct
from dataclasses import dataclass
from hashlib import blake2b
from time import time
from typing import Any, Literal, Self
from zlib import crc32

from .conf import config

Source = Literal["memory", "redis", "stale", "rebuilt", "waited", "bypass"]

_RFC_9211 = {
    "memory": "hit",
    "redis": "hit",
    "stale": "hit",
    "rebuilt": "fwd=miss; stored",
    "waited": "fwd=miss; collapsed",
    "bypass": "fwd=bypass",
}
_HEADER = struct.Struct("!16sdd34s")  # epoch, built at, fresh until, ETag


@dataclass(slots=True, eq=False)
class Entry:
    """One row as JSON, or the fact that there is no such row. Shared: do not change it."""

    name: str
    body: bytes | None
    etag: str
    built_at: float
    fresh_until: float
    usable_until: float
    source: Source

    @classmethod
    def build(cls, name: str, body: bytes | None) -> Self:
        now = time()
        lifetime_s = config().lifetime_s if body else config().missing_lifetime_s
        etag = f'"{blake2b(body or b"", digest_size=16).hexdigest()}"'
        fresh_until = now + lifetime_s * random.uniform(0.9, 1.1)
        return cls(name, body, etag, now, fresh_until, _usable_until(fresh_until, body), "bypass")

    @property
    def data(self) -> Any:
        return self.body and json.loads(self.body)

    @property
    def cache_status(self) -> str:
        return f"shopcache; {_RFC_9211[self.source]}; detail={self.source}"

    def via(self, source: Source) -> "Entry":
        return Entry(
            self.name,
            self.body,
            self.etag,
            self.built_at,
            self.fresh_until,
            self.usable_until,
            source,
        )

    def pack(self, shape: str, epoch: bytes) -> bytes:
        header = _HEADER.pack(epoch, self.built_at, self.fresh_until, self.etag.encode())
        packed = header + (self.body or b"")
        return _checksum(self.name, shape, packed) + packed

    @classmethod
    def unpack(cls, name: str, shape: str, epoch: bytes, stored: bytes) -> Self | None:
        """Return None unless we wrote these bytes, under this name and in this epoch."""
        packed = stored[4:]
        if not packed.startswith(epoch) or stored[:4] != _checksum(name, shape, packed):
            return None
        _, built_at, fresh_until, etag = _HEADER.unpack_from(packed)
        body = packed[_HEADER.size :] or None
        usable_until = _usable_until(fresh_until, body)
        return cls(name, body, etag.decode(), built_at, fresh_until, usable_until, "redis")


def _usable_until(fresh_until: float, body: bytes | None) -> float:
    return fresh_until + config().grace_s if body else fresh_until


def _checksum(name: str, shape: str, packed: bytes) -> bytes:
    return crc32(packed, crc32(f"{name} {shape}".encode())).to_bytes(4)
