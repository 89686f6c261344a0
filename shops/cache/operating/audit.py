"""Comparing entries with the database."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db import DatabaseError, InterfaceError
from redis.exceptions import NoPermissionError

from ..engine.entry import Entry
from ..errors import DatabaseFailed
from ..sources.rows.model_cache import ModelCache
from ..sources.wiring import wiring_of
from .rows import batches
from .states import catch_up, stored


def stored_pks(cache: ModelCache) -> set[Any] | None:
    """Each id that Redis holds, for any caller and with or without a row. None without SCAN."""
    client = wiring_of(cache.database).client
    start = client.attempt(lambda: f"{client.prefix}value:{cache.declaration.label}:")
    pattern = re.sub(r"([*?[\]\\])", r"\\\1", start) + "*"

    def scan() -> set[Any] | None:
        pks = set()
        try:
            for key in client.primary.scan_iter(pattern, 1000):
                with suppress(ValidationError, UnicodeError):  # Not ours, so no read can reach it.
                    pks.add(cache.ids.pk(key.decode().removeprefix(start).rpartition(":")[0]))
        except NoPermissionError:
            return None
        return pks

    return client.attempt(scan)


def entries_of(cache: ModelCache, pks: Iterable[Any]) -> Iterator[tuple[Any, Entry]]:
    """Those entries that would be served, each with its id."""
    for batch in batches(pks):
        yield from stored(cache, batch).items()


def differences(cache: ModelCache, entries: dict[Any, Entry]) -> dict[Any, str]:
    """How each wrong one among these entries is wrong, by primary key."""
    try:
        loaded = cache.uncached(list(map(cache.ids.name, entries)))
    except (DatabaseError, InterfaceError) as error:
        raise DatabaseFailed(f"The database failed: {error}") from error
    rows = dict(zip(entries, loaded.values(), strict=True))
    if not (suspects := [pk for pk, entry in entries.items() if entry.body != rows[pk].body]):
        return {}
    # If a write explains a difference, it committed before our load ended, so this drain removes
    # the entry. Only the very entry that we compared, still there afterwards, is wrong.
    catch_up(cache.database)
    return {
        pk: _describe(entry, rows[pk])
        for pk, entry in entries_of(cache, suspects)
        if entry.built_at == entries[pk].built_at
    }


def _describe(cached: Entry, actual: Entry) -> str:
    if not actual.body:
        return "is cached, but its row is gone"
    if not cached.body:
        return "is cached as missing, but its row exists"
    old, new = cached.data, actual.data
    if isinstance(old, dict) and isinstance(new, dict):
        fields = [field for field in old | new if old.get(field) != new.get(field)]
        return f"differs in {', '.join(fields) or 'form'}"
    return "differs"
