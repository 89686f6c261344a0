"""Holds a writer until every reader can see what it committed."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ..clock import monotonic
from ..engine.freshness import Backlog
from ..engine.memory import outlast_lease
from ..errors import Outage, RedisDown
from ..redis.client import Client
from ..redis.store import KEYS_PER_CALL, Store
from . import tags
from .drain import SLICE_ROWS, drain
from .triggers import DIALECTS


class Writer:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store = client, store
        self.outage = Outage(
            "Writers cannot drain, so each write invalidates its whole table",
            "Writers drain again.",
        )

    def settle(self, connection: Any, tables: Collection[str], rows: int, began: float) -> None:
        """After a commit that changed about that many rows of these tables. It never raises."""
        now = monotonic()
        timed_out = self._client.outage.failed_at > began  # A write pays for one time-out only.
        # Without Redis the changes stay, and every process drains them before it reads again.
        with suppress(RedisDown):
            try:
                with DIALECTS[connection.vendor].outside_transactions(connection):
                    slices = 1 + 2 * rows // SLICE_ROWS
                    age_s = drain(connection, self._store, slices=slices, skip_redis=timed_out)
            except RedisDown:
                raise
            except Exception as error:
                if not isinstance(error, Backlog):
                    self.outage.begin(error)
                if not timed_out:
                    self.invalidate([tags.bulk(table) for table in tables])
            else:
                self.outage.end(now)
                outlast_lease(age_s)

    def invalidate(self, changed: list[str]) -> None:
        """Invalidate these tags in every process, or raise RedisDown."""
        for start in range(0, len(changed), KEYS_PER_CALL):
            age_s, _ = self._store.invalidate(changed[start : start + KEYS_PER_CALL])
        if changed:
            outlast_lease(age_s)

    def invalidate_all(self) -> None:
        self._store.new_epoch()
        outlast_lease(0)
