"""Comparing entries with the database."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.db import DatabaseError, InterfaceError
from redis.exceptions import NoPermissionError

from ..engine.entry import Entry
from ..errors import DatabaseFailed, Unavailable
from ..sources.rows.model_cache import ModelCache
from ..sources.wiring import wiring_of
from . import bulk
from .states import stored


class ScanForbidden(Exception):
    """An ACL does not let us list keys."""


def stored_pks(cache: ModelCache) -> Iterator[Any]:
    """The id of everything that Redis holds for this model, whether or not its row exists."""
    client, (label, _, ending) = wiring_of(cache.database).client, cache.key("*").split(":")
    start, cursor = client.attempt(lambda: f"{client.prefix}value:{label}:"), None
    pattern = re.sub(r"([*?[\]\\])", r"\\\1", start) + f"*:{ending}"

    def page() -> Any:
        try:
            return client.primary.scan(cursor or 0, pattern, 1000)
        except NoPermissionError:
            raise ScanForbidden from None

    while cursor != 0:
        cursor, keys = client.attempt(page)
        for key in keys:
            try:
                yield cache.ids.pk(key.decode().removeprefix(start).rpartition(":")[0])
            except (ValidationError, UnicodeError):  # Not ours, so no read can reach it.
                continue


def entries_of(cache: ModelCache, pks: Iterable[Any]) -> Iterator[tuple[Any, Entry]]:
    """Those entries that would be served, each with its id."""
    for batch in bulk.batches(pks):
        yield from stored(cache, batch).items()


def differences(cache: ModelCache, entries: dict[Any, Entry]) -> dict[Any, str]:
    """How each wrong one among these entries is wrong, by primary key."""
    try:
        rows = dict(
            zip(entries, cache.uncached(list(map(cache.ids.name, entries))).values(), strict=True)
        )
    except (DatabaseError, InterfaceError) as error:
        raise DatabaseFailed(f"The database failed: {error}") from error
    if not (suspects := [pk for pk, entry in entries.items() if entry.body != rows[pk].body]):
        return {}
    # If a write explains a difference, it committed before our load ended, so this drain removes
    # the entry. Only the very entry that we compared, still there afterwards, is wrong.
    wiring = wiring_of(cache.database)
    wiring.freshness.refresh()
    if problem := wiring.why_bypassed():
        raise Unavailable(f"Writes could not be drained. {problem}")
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
