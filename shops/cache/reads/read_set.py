"""All that one load has read, and so what its result depends on."""

import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any

from ..changes import tags
from ..changes.catalog import Catalog
from ..changes.watched import watched_models
from ..engine.entry import NOWHERE, Entry
from ..redis.store import Mark
from . import causes, functions
from .plan import TableRead
from .scopes import models_of
from .statements import understand
from .values import as_texts, is_time

MAX_TAGS = 1000
MAX_COLUMN_TAGS = 100  # For one read. Past this, it depends on every column of its rows.

KeyValues = dict[tuple[str, str], set[str]]  # By table and column.


@dataclass(eq=False)
class ReadSet:
    database: str
    catalog: Catalog | None
    mark: Mark  # The oldest from which anything in it was read.
    rows: KeyValues = field(default_factory=lambda: defaultdict(set))
    whole_tables: set[str] = field(default_factory=set)
    column_tags: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # By table.
    nested_tags: set[str] = field(default_factory=set)
    scopes: set[str] = field(default_factory=set)
    fresh_until: float = inf
    usable_until: float = inf
    statements: int = 0
    asks_the_time: bool = False
    times: list[Any] = field(default_factory=list)  # The dates and times among the parameters.
    reads_django_cache: bool = False
    is_routed: bool = True  # Whether a router chose the database for its queries.
    cause: str = ""  # Why the result cannot be stored.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def refuse(self, cause: str) -> None:
        self.cause = self.cause or cause

    def add_statement(self, alias: str, sql: str, params: Any, rows: Callable[[int], Any]) -> None:
        """Note a statement that has just run. `rows` gives up to so many of what it returned."""
        self.statements += 1
        if alias != self.database:
            return self.refuse(causes.other_database(alias, self.database))
        if self.catalog is None:
            return self.refuse(causes.NO_CATALOG)
        plan, values = understand(sql, params, self.catalog)
        self.refuse(plan.cause)
        self.asks_the_time |= plan.asks_the_time
        for value in (value for some in values for value in some if type(value) is not int):
            self.asks_the_time |= isinstance(value, str) and value.lower() in functions.TEXT_CLOCKS
            if is_time(value):
                self.times.append(value)
        for read in plan.reads:
            self._add_read(self.catalog, read, values, rows)

    def add_entry(self, entry: Entry) -> None:
        """Take over what a nested entry depends on."""
        with self._lock:  # Calls that a load gathers end on several threads.
            self.statements += 1
            self.refuse(entry.cause)
            same_epoch = self.mark.epoch == entry.mark.epoch
            self.mark = min(self.mark, entry.mark) if same_epoch else NOWHERE
            self.nested_tags.update(entry.tags)
            self.scopes |= entry.scopes
            self.fresh_until = min(self.fresh_until, entry.fresh_until)
            self.usable_until = min(self.usable_until, entry.usable_until)

    @property
    def tables(self) -> set[str]:
        return self.whole_tables.union(self.column_tags, (table for table, _ in self.rows))

    def tags(self) -> tuple[str, ...]:
        found = self.nested_tags | set(map(tags.table, self.whole_tables))
        for table in self.column_tags.keys() - self.whole_tables:
            found.update(self.column_tags[table], [tags.bulk(table), tags.unnamed_rows(table)])
        for (table, column), values in self.rows.items():
            if table in self.whole_tables or len(values) > MAX_TAGS:
                found.add(tags.table(table))
                continue
            found.update(tags.rows(table, column, values))
            found.add(tags.bulk(table))
            if column != (watched_models()[table]._meta.pk.column or "").lower():
                found.add(tags.unnamed_rows(table))
        return tuple(tags.widen(found, MAX_TAGS))

    def _add_read(self, catalog: Catalog, read: TableRead, values: Any, rows: Any) -> None:
        table = catalog.tables.get(read.table)
        if table is None:
            models = models_of(read.table)
            return self.refuse(
                causes.unwatched(read.table, models[0]._meta.label if models else "")
            )
        if table.obstacle:
            return self.refuse(causes.unwatchable(table.name, table.obstacle))
        if not table.guarded:
            return self.refuse(causes.unguarded(table.name))
        if read.output is None:
            keys = [value for number in read.parameters for value in values[number]]
        else:
            keys = [row[read.output] for row in rows(read.most_rows + 1)]
        is_complete = read.column and len(keys) <= read.most_rows
        texts = as_texts(keys, table.kinds[read.column]) if is_complete else None
        if read.used is not None and len(read.used) * len(texts or ()) <= MAX_COLUMN_TAGS:
            name = table.name
            among = [tags.table(name)] if texts is None else tags.rows(name, read.column, texts)
            self.column_tags[name].update(tags.columns(among, [tags.PRESENCE, *read.used]))
        elif texts is None:
            self.whole_tables.add(table.name)
        else:
            self.rows[table.name, read.column] |= texts
