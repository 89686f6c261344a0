"""The declaration of a cached model."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import router
from django.db.models import Model

from ...changes.watched import watch
from ...engine.entry import Entry
from ...errors import Unavailable
from ...reads.read_set import ReadSet
from ...reads.recorder import recording
from ...reads.scopes import manager_scopes
from ...redis.store import KEYS_PER_CALL
from ..declaration import Declaration
from ..wiring import wiring_of
from . import batches
from .ids import Ids
from .invalidation import invalidate_rows
from .query import Query
from .relations import instances_held

WARM_ATTEMPTS = 3  # A write during a load has that row's store refused.

Loaded = tuple[bytes | None, ReadSet]

_declared: list["ModelCache"] = []


def declared() -> list["ModelCache"]:
    return list(_declared)


class ModelCache:
    """Caches a ModelSerializer's JSON for each row. Declare it in your app's `caches.py`.

    The relations that the serializer's fields follow are loaded with the row, and watched.
    `related` names, as for prefetch_related, those that only its methods and the model's follow.
    Change `version` when the payload changes through anything but code, such as a setting.
    """

    def __init__(
        self, serializer_class: Any, *, related: Collection[str] = (), version: str | int = ""
    ) -> None:
        from .payload import Payload  # It needs DRF, which the rest of the cache does not.

        self.serializer_class = serializer_class
        self.model: type[Model] = serializer_class.Meta.model
        self.label, self.ids = self.model._meta.label, Ids(self.model)
        self.payload = Payload(serializer_class)
        paths = {*([related] if isinstance(related, str) else related), *self.payload.paths()}
        self._query = Query(self.model, paths)
        self._one_at_a_time = False  # Set once a batch is seen to query for each row.
        for model in self._query.models:
            if not model._meta.auto_created and router.db_for_write(model) != self.database:
                raise ImproperlyConfigured(
                    f"{self.label} embeds {model._meta.label}, which is in another database."
                )
        identity = serializer_class.__module__, serializer_class.__qualname__, version
        self.declaration = Declaration("model", self.label, *identity, using=lambda: self.database)
        self.declaration.scopes = manager_scopes(self._query.models)  # These are known ahead.
        watch(self._query.models)
        _declared.append(self)

    @property
    def database(self) -> str:
        """Asked each time, since a router may follow a tenant."""
        return router.db_for_write(self.model)

    def get(self, pk: object) -> Entry:
        """The row's entry, whose body is None if there is no such row. May raise Unavailable."""
        name, database = self.ids.name(pk), self.database
        if not name or self.declaration.is_bypassed(database):
            return self.load(pk)
        return self.declaration.remembered(name, database) or self._read([name])[name]

    def get_many(self, pks: Iterable[object]) -> list[Entry]:
        """An entry for each id, in the order asked, with one load for all that are not cached."""
        names = self._names(pks)
        read = self.uncached if self.declaration.is_bypassed(self.database) else self._read
        entries = read(_distinct(names))
        return [entries[name] if name else _NO_SUCH_ID for name in names]

    def warm(self, pks: Iterable[object]) -> int:
        """Cache these rows unless they are fresh already, and return how many exist."""
        names, step = _distinct(self._names(pks)), KEYS_PER_CALL
        return sum(self._warm(names[start : start + step]) for start in range(0, len(names), step))

    def invalidate(self, pks: Iterable[object]) -> None:
        """Drop every entry that may show one of these rows, also of functions and views."""
        invalidate_rows(self.model, [self.ids.pk(name) for name in _distinct(self._names(pks))])

    def invalidate_all(self) -> None:
        """Invalidate, in constant time, all that is cached of this model's database."""
        wiring_of(self.database).writer.invalidate_all()

    def load(self, pk: object) -> Entry:
        """The row's entry straight from the database, with no cache read, filled or counted."""
        name = self.ids.name(pk)
        return self.uncached([name])[name] if name else _NO_SUCH_ID

    def parse_id(self, value: object) -> Any:
        """The primary key that `value` spells, or a ValueError that names it."""
        return self.ids.parse(value)

    def uncached(self, names: list[str]) -> dict[str, Entry]:
        bodies = map(self._render, self._rows(names))
        return {
            n: Entry(n, body, Entry.etag_of(body)) for n, body in zip(names, bodies, strict=True)
        }

    def key(self, name: str) -> str:
        return self.declaration.key(name, self.database)

    def _read(self, names: list[str], *, warming: bool = False) -> dict[str, Entry]:
        return self.declaration.read(names, self.database, self._load, warming=warming)

    def _warm(self, names: list[str]) -> int:
        existing, cause = 0, "A transaction is open."
        for _ in range(0 if self.declaration.is_bypassed(self.database) else WARM_ATTEMPTS):
            entries = self._read(names, warming=True)
            stored = {name: entry for name, entry in entries.items() if entry.source != "bypass"}
            existing += sum(entry.body is not None for entry in stored.values())
            if not (names := [name for name in names if name not in stored]):
                return existing
            if cause := entries[names[0]].cause or wiring_of(self.database).why_bypassed():
                break
        raise Unavailable(f"Some entries could not be stored. {cause or 'Redis refused them.'}")

    def _load(self, names: list[str], new_read_set: Callable[[], ReadSet]) -> Iterator[Loaded]:
        if len(names) > 1 and (batch := self._load_batch(names, new_read_set())):
            yield from batch
            return
        for name in names:
            with recording(read_set := new_read_set()):
                (row,) = self._rows([name])
                planned, body = read_set.statements, self._render(row)
            read_set.is_routed = read_set.statements > planned
            yield body, read_set

    def _load_batch(self, names: list[str], read_set: ReadSet) -> list[Loaded] | None:
        """None if what was read cannot be told apart by row."""
        filter_values = self._query.filter_values(read_set.database)
        if self._one_at_a_time or filter_values is None:
            return None
        with recording(read_set):
            rows, bodies = self._rows(names), []
            planned = min(read_set.statements, self._query.most_statements)
            held = [
                batches.absent(self.model, self.ids.pk(name))
                if row is None
                else batches.present(instances_held(row, self._query.steps))
                for name, row in zip(names, rows, strict=True)
            ]
            for row in rows:
                bodies.append(self._render(row))
                # Rows share prefetched instances, so one row's query may serve a later row too.
                if read_set.statements > planned:
                    self._one_at_a_time = True
                    return None
            read_set.is_routed = False
            return list(zip(bodies, batches.split(read_set, held, filter_values), strict=True))

    def _rows(self, names: list[str]) -> list[Model | None]:
        pks = list(map(self.ids.pk, names))
        found = {row.pk: row for row in self._query.rows(pks, self.database)} if pks else {}
        return list(map(found.get, pks))

    def _render(self, row: Model | None) -> bytes | None:
        return None if row is None else self.payload.render(row)

    def _names(self, pks: Iterable[object]) -> list[str]:
        if isinstance(pks, str):  # "12" would be the rows 1 and 2.
            raise TypeError(f"Give a list of ids, not the string {pks[:60]!r}.")
        return list(map(self.ids.name, pks))


_NO_SUCH_ID = Entry("", None, Entry.etag_of(None))


def _distinct(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]
