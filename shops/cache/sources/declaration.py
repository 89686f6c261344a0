"""What rows, functions and views share: from names and a load to entries, through the engine."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from math import inf
from time import time
from urllib.parse import quote

from django.apps import apps
from django.db import InterfaceError, OperationalError, connections

from ..changes import tags, watched
from ..changes.hook import finish_open_statements
from ..changes.session import in_transaction
from ..digest import digest
from ..engine.entry import Entry
from ..errors import DatabaseFailed, Unavailable, logger
from ..reads import causes, recorder, trail
from ..reads.read_set import ReadSet
from ..reads.scopes import scopes_of
from ..redis.store import KEYS_PER_CALL, Mark
from .keys import variant
from .lifetimes import Lifetimes
from .release import package_digest
from .wiring import wiring_of

OTHER_CACHES = ("cacheops", "cachalot")

# Gives each name's body and read set, in order. It makes those with the function that it is given.
Load = Callable[[list[str], Callable[[], ReadSet]], Iterable[tuple[bytes | None, ReadSet]]]

declarations: dict[str, "Declaration"] = {}  # The latest of each label.
_declared = Counter[str]()


def databases() -> list[str]:
    """The aliases of those that hold a watched table, or that something is cached for."""
    return sorted({*watched.databases(), *(each.using() for each in declarations.values())})


class Declaration:
    def __init__(
        self,
        kind: str,
        label: str,
        module: str,
        *identity: object,
        using: Callable[[], str],
        lifetime_s: float | None = None,
    ) -> None:
        self.kind, self.label, self.using = kind, quote(label, safe="<>"), using
        self.scopes = frozenset[str]()  # It grows as loads are seen to read scoped models.
        self._lifetimes = Lifetimes(lifetime_s)
        self._causes_logged: set[str] = set()
        # Two that look alike, as from one factory, are told apart by their order.
        alike = digest(kind, label, module, identity, lifetime_s, package_digest(module))
        self._identity = f"{alike} {_declared[alike]}"
        _declared[alike] += 1
        declarations[self.label] = self

    def key(self, name: str, database: str) -> str:
        return f"{self.label}:{name}:{variant(self._identity, database, self.scopes)}"

    def is_bypassed(self, database: str) -> bool:
        """A transaction must see its own writes, and nobody else may."""
        if not in_transaction(connections[database]):
            return False
        if outer := recorder.current.get():  # It records our queries itself, but not these.
            outer.nested_tags.add(tags.table(f"{self.kind} {self.label}"))
            outer.fresh_until = min(outer.fresh_until, time() + (self._lifetimes.own_s or inf))
        return True

    def remembered(self, name: str, database: str, *, may_poll: bool = True) -> Entry | None:
        """The entry, if this process's memory has it."""
        wiring, scopes = wiring_of(database), self.scopes
        entry = wiring.reader.remembered(self.key(name, database), may_poll=may_poll)
        if entry is None or not entry.scopes <= scopes:
            return None
        wiring.counters.reads.append(entry)
        _tell_outer_load(entry, database)
        return entry

    def read(
        self, names: list[str], database: str, load: Load, *, warming: bool = False
    ) -> dict[str, Entry]:
        """An entry for each of these distinct names."""
        counters, entries = wiring_of(database).counters, dict[str, Entry]()
        try:
            for start in range(0, len(names), KEYS_PER_CALL):
                entries |= self._read(names[start : start + KEYS_PER_CALL], database, load, warming)
        except Unavailable:
            counters.count(self.label, "error", 1)
            if outer := recorder.current.get():
                outer.refuse(causes.NESTED_FAILURE)
            raise
        if not warming:
            counters.reads += entries.values()
        for entry in entries.values():
            _tell_outer_load(entry, database)
        return entries

    def note_cause(self, cause: str, database: str) -> None:
        kind = "routine" if isinstance(cause, causes.Routine) else "cause"
        wiring_of(database).counters.count(self.label, f"{kind} {cause}", 1)
        if kind == "cause" and cause not in self._causes_logged:
            self._causes_logged.add(cause)
            logger.warning("%s is not cached. %s", self.label, cause)

    def _read(self, names: list[str], database: str, load: Load, warming: bool) -> dict[str, Entry]:
        scopes = self.scopes
        ending = variant(self._identity, database, scopes)
        keys = {f"{self.label}:{name}:{ending}": name for name in names}
        rekeyed: dict[str, Entry] = {}

        def load_entries(cold: list[str], mark: Mark) -> list[Entry]:
            entries = self._load({key: keys[key] for key in cold}, database, load, mark)
            for place, key in enumerate(cold):
                entry = entries[place]
                if not (entry.cause or entry.scopes <= scopes):
                    # Its key lacks what it turned out to depend on. It goes under a fuller one,
                    # and what is left here tells other readers to look there.
                    self.scopes |= entry.scopes
                    rekeyed[key] = replace(entry, key=self.key(keys[key], database))
                    entries[place] = replace(entry, body=None, etag=Entry.etag_of(None))
                    entries.append(rekeyed[key])
            return entries

        read = wiring_of(database).reader.read
        found, again = {}, []
        for key, entry in read(self.label, list(keys), load_entries, warming=warming).items():
            if key in rekeyed or entry.cause or entry.scopes <= scopes:
                found[keys[key]] = rekeyed.get(key, entry)
            else:
                self.scopes |= entry.scopes
                again.append(keys[key])
        return found | self._read(again, database, load, warming) if again else found

    def _load(self, names: dict[str, str], database: str, load: Load, mark: Mark) -> list[Entry]:
        catalog, made = wiring_of(database).timer.catalog, []

        def new_read_set() -> ReadSet:
            made.append(ReadSet(database, catalog, mark))
            return made[-1]

        try:
            finish_open_statements(connections[database])
            results = zip(names, load(list(names.values()), new_read_set), strict=True)
            entries = [self._entry(key, body, read_set) for key, (body, read_set) in results]
        except Exception as error:
            for read_set in made:  # An outer load may catch this, and then depends on why.
                _tell_outer_load(self._entry("", None, read_set), database)
            if isinstance(error, OperationalError | InterfaceError):
                raise DatabaseFailed(f"The database failed: {error}") from error
            raise
        for cause in {entry.cause for entry in entries if entry.cause}:
            self.note_cause(cause, database)
        return entries

    def _entry(self, key: str, body: bytes | None, read_set: ReadSet) -> Entry:
        if not self._lifetimes.own_s:
            for app in filter(apps.is_installed, OTHER_CACHES):
                read_set.refuse(causes.other_cache(app))
            if read_set.reads_django_cache:
                read_set.refuse(causes.DJANGO_CACHE)
        now, is_row = time(), self.kind == "model"
        missing = is_row and body is None
        fresh_until, usable_until = self._lifetimes.ends(key, read_set, now, missing=missing)
        return Entry(
            key,
            body,
            Entry.etag_of(body),
            read_set.tags(),
            frozenset(read_set.scopes | scopes_of(read_set.tables, routed=read_set.is_routed)),
            read_set.mark,
            built_at=now,
            fresh_until=fresh_until,
            usable_until=usable_until,
            rationed=missing or not is_row,
            cause=read_set.cause,
        )


def _tell_outer_load(entry: Entry, database: str) -> None:
    if outer := recorder.current.get():
        if outer.database != database:
            outer.refuse(causes.other_database(database, outer.database))
        outer.add_entry(entry)
    elif so_far := trail.current.get():
        so_far.add_entry(entry)
