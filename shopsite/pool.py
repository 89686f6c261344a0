"""The PostgreSQL connection pool of a process that serves requests.

Commands go without it: a migration may rightly take longer than a request's deadline.
"""

from typing import Any

import psycopg
from django.conf import settings
from psycopg_pool import ConnectionPool

from shops.cache.deadline import DeadlineConnection
from shopsite.database import POSTGRESQL, THREADS_PER_WORKER


class PooledConnection(DeadlineConnection):
    def execute(self, *args: Any, **kwargs: Any) -> Any:
        """Run the pool's health check, the one caller: Django's queries go through cursors."""
        self.patience_s = 1
        try:
            return super().execute(*args, **kwargs)
        except psycopg.OperationalError:
            # The other idle connections are as old. Left to itself, the pool would try each in
            # turn with a growing pause between them, and time out on a database that is back.
            if isinstance(self._pool, ConnectionPool):
                self._pool.drain()
            raise
        finally:
            self.patience_s = None


def use_pool() -> None:
    database: dict[str, Any] = settings.DATABASES["default"]
    if database["ENGINE"] == POSTGRESQL and not database.get("CONN_MAX_AGE"):
        database["CONN_HEALTH_CHECKS"] = True
        database.setdefault("OPTIONS", {}).setdefault(
            "pool",
            {
                "connection_class": PooledConnection,
                "min_size": 2,
                "max_size": THREADS_PER_WORKER,
                "timeout": 2,
                # Give up soon, so that the next request tries at once. The default backs off
                # for minutes, and requests would fail long after the database had returned.
                "reconnect_timeout": 0.25,
            },
        )
