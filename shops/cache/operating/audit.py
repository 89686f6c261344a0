"""Comparing entries with the database."""

import re
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any

from django.core.exceptions import ValidationError

from ..conf import config
from ..declaration import ModelCache
from ..entry import Entry
from ..reading.rebuild import Rebuilder
from . import bulk


class ScanForbidden(Exception):
    """An ACL does not let us list keys."""


def stored_pks(cache: ModelCache) -> Iterator[Any]:
    """The key of everything that Redis holds for this model, whether or not its row exists."""
    store = cache.reader().runtime.store
    start = store.attempt(lambda: f"{store.prefix}entry:{cache.label}:")
    pattern, cursor = re.sub(r"([*?[\]\\])", r"\\\1", start) + "*", b"0"
    while page := store.run("scan", [], cursor, pattern):
        cursor, keys = page
        for key in keys:
            try:
                yield cache.ids.pk(f":{key.decode().removeprefix(start)}")
            except (ValidationError, UnicodeError):  # Not ours, so no read can reach it.
                continue
        if cursor == b"0":
            return
    raise ScanForbidden


def entries_of(cache: ModelCache, pks: Iterable[Any]) -> Iterator[Entry]:
    """Those entries that would be served."""
    reader = cache.reader()
    for batch in bulk.batches(pks):
        _, found = reader.runtime.store.fetch(list(map(cache.ids.name, batch)), reader.shape)
        yield from found.values()


def differences(cache: ModelCache, entries: list[Entry]) -> dict[Any, str]:
    """How each wrong one among these entries is wrong, by primary key."""
    if not entries:
        return {}
    reader = cache.reader()
    loader = Rebuilder(reader.runtime, cache.payload, reader.shape)
    rows = loader.load([entry.name for entry in entries], monotonic() + config().deadline_s)
    suspects = {each.name: each for each in entries if each.body != rows[each.name][0].body}
    if not suspects:
        return {}
    # If a write explains a difference, it committed before our load ended, so this drain removes
    # the entry. Only the very entry that we compared, still there afterwards, is wrong.
    reader.runtime.keeper.settle()
    return {
        cache.ids.pk(entry.name): _describe(entry, rows[entry.name][0])
        for entry in entries_of(cache, map(cache.ids.pk, suspects))
        if entry.built_at == suspects[entry.name].built_at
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
