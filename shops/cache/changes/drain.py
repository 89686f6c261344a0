"""The drain: from rows of the change table to invalidated tags."""

import json
from typing import Any

from django.utils.encoding import force_str

from ..clock import monotonic
from ..engine.freshness import Backlog
from ..errors import RedisDown
from ..redis.store import Store
from . import tags
from .catalog import CHANGED_COLUMNS, EVERYTHING, MAX_ROWS
from .session import run
from .triggers import DIALECTS

SLICE_ROWS = 20_000  # Folded by one statement.
MAX_COLUMN_TAGS = 200  # Roughly, for each key column. Past this, an update counts as a new row.
KEPT_WITHOUT_REDIS = 100  # More changes than this are folded, so that writes stay cheap.


def drain(connection: Any, store: Store, *, slices: int = 1, skip_redis: bool = False) -> float:
    """Invalidate for every change committed before this call, then delete its row.

    Returns the age of the newest lease. Raises Backlog if too many changes remain after folding
    that many slices, and RedisDown, which leaves them all to a later drain.
    """
    dialect = DIALECTS[connection.vendor]
    while len(changes := run(connection, dialect.READ_CHANGES)) > MAX_ROWS:
        if (slices := slices - 1) < 0:
            raise Backlog("A backlog of changes is being folded.")
        dialect.fold(connection, SLICE_ROWS)
    try:
        if skip_redis:
            raise RedisDown("Redis has just timed out.")
        leased_at = _invalidate(connection, store, changes)
    except RedisDown:
        if len(changes) > KEPT_WITHOUT_REDIS:
            dialect.fold(connection, SLICE_ROWS)
        raise
    if changes:
        dialect.delete(connection, [change_id for change_id, _, _ in changes])
        if here := dialect.progress(connection):  # Or a restore could undo these changes unseen.
            store.invalidate((), here)
    return monotonic() - leased_at


def _invalidate(connection: Any, store: Store, changes: list[Any]) -> float:
    """Returns the latest time at which a lease that does not know of these can have begun."""
    progress = DIALECTS[connection.vendor].progress
    here = progress(connection)
    # Even with no changes: another process may have drained ours just now.
    lease_age_s, furthest = store.invalidate(_tags(changes), here)
    leased_at = monotonic() - lease_age_s
    # Look twice, because another drain may simply have got further since the first look.
    restored = _is_behind(here, furthest) and _is_behind(progress(connection), furthest)
    if restored or any(table == EVERYTHING for _, table, _ in changes):
        store.new_epoch()
        store.invalidate((), progress(connection))
        return monotonic()
    return leased_at


def _is_behind(here: tuple[int, ...], furthest: list[int]) -> bool:
    return any(ours < theirs for ours, theirs in zip(here, furthest, strict=False))


def _tags(changes: list[Any]) -> set[str]:
    found = set()
    for _, table, key_values in changes:
        if key_values is None:
            found.add(tags.bulk(table))
            continue
        keys = json.loads(force_str(key_values, errors="replace"))
        changed = keys.pop(CHANGED_COLUMNS, [tags.PRESENCE])
        found.update([tags.table(table)], tags.columns([tags.table(table)], changed))
        if len(changes) * len(changed) > MAX_COLUMN_TAGS:
            changed = [tags.PRESENCE]
        for column, value in keys.items():
            rows = tags.rows(table, column, [] if value is None else [value])
            found.update(rows, tags.columns(rows, changed))
    return found
