"""What the commands and the admin's buttons do. Each says what it did, or raises Unavailable."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db.models import Model

from ..errors import RedisDown, Unavailable
from ..sources.rows.invalidation import invalidate_rows
from ..sources.rows.model_cache import ModelCache
from ..sources.wiring import wiring_of
from . import audit
from .rows import batches, counted
from .states import catch_up, stored


def warm(
    cache: ModelCache, pks: Iterable[Any], progress: Callable[[list[Any]], Iterable[Any]] = iter
) -> str:
    """Give each row a right entry: load those that are not cached, and replace the wrong."""
    pks, warmed, evicted = list(pks), 0, None
    try:
        catch_up(cache.database)
        evicted = _evictions(cache)
        for batch in batches(progress(pks)):
            cache.invalidate(audit.differences(cache, stored(cache, batch)))
            warmed += cache.warm(batch)
        if _evictions(cache) > evicted and _still_cached(cache, pks) < warmed:
            raise Unavailable("Some entries are gone.")
    except Unavailable as error:
        why = str(error)
        with suppress(RedisDown):
            warmed = _still_cached(cache, pks)
            if evicted is not None and _evictions(cache) > evicted:
                why += " Redis is full, and is evicting keys."
        total = counted(cache.model, len(pks))
        raise Unavailable(f"Warmed {warmed:,} of {total}. {why}") from error
    return f"Warmed {counted(cache.model, warmed)}."


def invalidate(model: type[Model], pks: Iterable[Any]) -> str:
    count = 0
    with _admitting_doubt():
        for batch in batches(pks):
            invalidate_rows(model, batch)
            count += len(batch)
    return f"Invalidated {counted(model, count)}."


def invalidate_all(database: str) -> str:
    with _admitting_doubt():
        wiring_of(database).writer.invalidate_all()
    return f"Invalidated every entry of the database {database!r}."


@contextmanager
def _admitting_doubt() -> Iterator[None]:
    """A Redis that gave no answer may still run what it was sent."""
    try:
        yield
    except RedisDown as error:
        raise Unavailable(f"It may or may not have been done, so try again. {error}") from error


def _evictions(cache: ModelCache) -> int:
    return int(wiring_of(cache.database).client.info("stats").get("evicted_keys", 0))


def _still_cached(cache: ModelCache, pks: list[Any]) -> int:
    return sum(entry.body is not None for _, entry in audit.entries_of(cache, pks))
