"""What the database says about the watched tables. Names in it are in lower case."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

CHANGE_TABLE = "shopcache_changed_row"
EVERYTHING = "*"  # As a change's table: anything may have changed.
CHANGED_COLUMNS = ""  # Among the key values of an update: the list of the columns that it changed.
MAX_ROWS = 1000  # More changed rows than this at once count as a change to their whole table.

Kind = Literal["integer", "uuid", "text"]


@dataclass
class Table:
    name: str
    sql_name: str  # Quoted, and with its schema where that is needed.
    kinds: dict[str, Kind | None]  # For each column, its kind if it compares exactly.
    foreign_keys: dict[str, tuple[str, str]]  # Those enforced: the table and column referred to.
    triggers: dict[str, Any]  # Ours, as they are installed.
    recorded: list[str]  # The columns whose values those record.
    compared: list[str]  # The columns that they name when an update changes them.
    comparable: list[str]  # Those that they could name.
    obstacle: str = ""  # Why triggers cannot make it safe to cache.
    facts: Any = None  # Whatever else its database's module needs to write the triggers.
    not_null: Collection[str] = ()
    guarded: bool = False  # Whether the triggers record every write.


@dataclass(eq=False)
class Catalog:
    vendor: str
    tables: dict[str, Table] = field(default_factory=dict)
    pure_functions: frozenset[str] = frozenset()

    @property
    def unguarded(self) -> list[str]:
        """The tables that `migrate` would put right."""
        return sorted(t.name for t in self.tables.values() if not (t.guarded or t.obstacle))
