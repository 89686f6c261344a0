"""The declaration of a cached model: all that an application calls."""

from collections.abc import Collection, Iterable
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import router
from django.db.models import Model

from .entry import Entry
from .payloads.dependencies import watched
from .payloads.payload import Payload
from .reading.reader import Reader
from .runtime import runtimes
from .storage.store import NAMES_PER_SCRIPT
from .watching.hook import watched_tables

_declared: list["ModelCache"] = []


def declared() -> list["ModelCache"]:
    return list(_declared)


class ModelCache:
    """Caches a ModelSerializer's JSON for each row. Declare it in your app's `caches.py`.

    The relations that the serializer's fields follow are loaded and watched. `related` names,
    as for prefetch_related, those that only its methods and the model's follow. Change `version`
    when the payload changes through anything but the project's code, such as a setting.
    """

    def __init__(
        self, serializer_class: Any, *, related: Collection[str] = (), version: str | int = ""
    ) -> None:
        self.serializer_class = serializer_class
        self.model: type[Model] = serializer_class.Meta.model
        self.label = self.model._meta.label
        self.database = router.db_for_write(self.model)
        related = [related] if isinstance(related, str) else related
        self.payload = Payload(serializer_class, related, version, self.database)
        self.ids = self.payload.ids
        for model in (each.model for each in self.payload.dependencies):
            if not model._meta.auto_created and router.db_for_write(model) != self.database:
                raise ImproperlyConfigured(
                    f"{self.label} embeds {model._meta.label}, which is in another database."
                )
        dependencies = {each.name: each for each in self.payload.dependencies}
        watched[self.database] = watched.get(self.database, {}) | dependencies
        watched_tables.cache_clear()
        _declared.append(self)

    def get(self, pk: object) -> Entry:
        """The row's entry, whose body is None if there is no such row. May raise Unavailable."""
        name = self.ids.name(pk)
        return self.reader().read([name])[name] if name else Entry.build("", None)

    def get_many(self, pks: Iterable[object]) -> list[Entry]:
        """An entry for each id, in the order asked, with one load for all that are not cached."""
        names = self._names(pks)
        entries = self.reader().read(_distinct(names))
        return [entries[name] if name else Entry.build("", None) for name in names]

    def warm(self, pks: Iterable[object]) -> int:
        """Cache these rows unless they are fresh already, and return how many exist."""
        names, step = _distinct(self._names(pks)), NAMES_PER_SCRIPT
        return sum(self.reader().warm(names[i : i + step]) for i in range(0, len(names), step))

    def invalidate(self, pks: Iterable[object]) -> None:
        runtimes[self.database].invalidate(_distinct(self._names(pks)))

    def invalidate_all(self) -> None:
        """Invalidate, in constant time, every cached model of this model's database."""
        runtimes[self.database].invalidate(None)

    def load(self, pk: object) -> Entry:
        """The row's entry straight from the database, with no cache read, filled or counted."""
        name = self.ids.name(pk)
        return self.payload.entries([name])[0] if name else Entry.build("", None)

    def parse_id(self, value: object) -> Any:
        """The primary key that `value` spells, or a ValueError that names it."""
        return self.ids.parse(value)

    def reader(self) -> Reader:
        runtime = runtimes[self.database]
        readers = runtime.readers
        return readers.get(self) or readers.setdefault(self, Reader(runtime, self.payload))

    def _names(self, pks: Iterable[object]) -> list[str]:
        if isinstance(pks, str):  # "12" would be the rows 1 and 2.
            raise TypeError(f"Give a list of ids, not the string {pks[:60]!r}.")
        return list(map(self.ids.name, pks))


def _distinct(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]
