"""Acting on any number of rows, a batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from ..redis.store import KEYS_PER_CALL
from ..sources.rows.model_cache import ModelCache
from ..sources.wiring import wiring_of


def rows_of(cache: ModelCache) -> QuerySet[Any]:
    return cache.model._default_manager.using(cache.database).all()


def walk(rows: QuerySet[Any]) -> Iterator[Any]:
    """The rows' keys, in constant memory. `iterator()` would keep an old snapshot open."""
    pks = rest = rows.order_by("pk").values_list("pk", flat=True)
    while page := list(rest[:KEYS_PER_CALL]):
        yield from page
        rest = pks.filter(pk__gt=page[-1])


def batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    while batch := list(islice(rest, KEYS_PER_CALL)):
        yield batch


def among(rows: QuerySet[Any], pks: Iterable[Any]) -> Iterator[Any]:
    """Those of the keys that belong to one of these rows, in the order given."""
    for batch in batches(pks):
        found = set(rows.filter(pk__in=batch).values_list("pk", flat=True))
        yield from (pk for pk in batch if pk in found)


def warm(cache: ModelCache, pks: Iterable[Any]) -> str:
    """Warm these rows and say so, or raise Unavailable."""
    wiring_of(cache.database).freshness.refresh()  # An idle process has not yet seen an outage end.
    return f"Warmed {counted(cache, sum(map(cache.warm, batches(pks))))}."


def invalidate(cache: ModelCache, pks: Iterable[Any]) -> str:
    """Invalidate these rows and say so, or raise Unavailable."""
    count = 0
    for batch in batches(pks):
        cache.invalidate(batch)
        count += len(batch)
    return f"Invalidated {counted(cache, count)}."


def invalidate_all(database: str) -> str:
    """Invalidate all that is cached of this database and say so, or raise Unavailable."""
    wiring_of(database).writer.invalidate_all()
    return f"Invalidated every entry of the database {database!r}."


def counted(cache: ModelCache, count: int) -> str:
    meta = cache.model._meta
    return f"{count:,} {meta.verbose_name if count == 1 else meta.verbose_name_plural}"
