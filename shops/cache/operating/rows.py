"""Going through any number of rows, a batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from django.db import router
from django.db.models import Model, QuerySet

from ..redis.store import KEYS_PER_CALL


def rows_of(model: type[Model]) -> QuerySet[Any]:
    return model._default_manager.using(router.db_for_write(model)).all()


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


def counted(model: type[Model], count: int) -> str:
    meta = model._meta
    return f"{count:,} {meta.verbose_name if count == 1 else meta.verbose_name_plural}"
