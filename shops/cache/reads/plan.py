"""What any run of one SQL text reads."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TableRead:
    """Some rows of one occurrence of a table. With no `column`, all of them."""

    table: str
    column: str = ""
    parameters: tuple[int, ...] = ()  # The placeholders that hold the column's values,
    output: int | None = None  # or else the place in each returned row that does.
    most_rows: int = 2**31 - 2  # If more than this are returned, all of the table is read.
    used: frozenset[str] | None = None  # The columns that matter in those rows, if not all do.


@dataclass
class Plan:
    reads: list[TableRead] = field(default_factory=list)
    asks_the_time: bool = False
    cause: str = ""  # Why no load that runs it can be stored.
