"""The cache's own statements. They go to the driver, so no wrapper or query log sees them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from math import inf
from typing import Any

from ..clock import monotonic

# By alias: when the database last answered any thread of this process.
answered_at: defaultdict[str, float] = defaultdict(lambda: -inf)


def run(connection: Any, sql: str, params: Sequence[Any] | None = None) -> list[Any]:
    with connection.wrap_database_errors, closing(connection.connection.cursor()) as cursor:
        cursor.execute(sql, *([] if params is None else [params]))
        rows = cursor.fetchall() if cursor.description else []
    answered_at[connection.alias] = monotonic()
    return rows


def in_transaction(connection: Any) -> bool:
    """Ask the driver too: Django does not know of a raw BEGIN."""
    driver = connection.connection
    if driver is None:
        return False
    if connection.in_atomic_block:
        return True
    if connection.vendor == "postgresql":
        return driver.info.transaction_status in (2, 3)  # In one, or in a failed one.
    return connection.vendor == "sqlite" and driver.in_transaction


def is_in_memory(connection: Any) -> bool:
    return connection.vendor == "sqlite" and connection.is_in_memory_db()
