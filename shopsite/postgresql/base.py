import threading
from collections import defaultdict
from contextlib import suppress
from time import monotonic
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool

from shopsite.postgresql.deadline import DeadlineConnection

HEALTH_CHECK_TIMEOUT_S = 1
PROMPT_S = 0.5  # A probe that takes longer is taken to hang.


class Probe:
    """Finds out whether a database that failed is back, by connecting to it.

    The pool would keep each request waiting out its time-out. A few requests a second would then
    hold every thread, and leave none for the shops that are cached.
    """

    def __init__(self) -> None:
        self.needed = False
        self._hangs = False
        self._turn = threading.Lock()
        self._turn_began = 0.0

    def run(self, conn_params: dict[str, Any]) -> None:
        if not self._hangs:  # A refusal is instant, so every request may ask for itself.
            self._connect(conn_params)
        elif self._turn.acquire(timeout=max(0, self._turn_began + PROMPT_S - monotonic())):
            try:
                self._turn_began = monotonic()
                if self._hangs:  # Still, now that the turn before ours is over.
                    self._connect(conn_params)
            finally:
                self._turn.release()
        elif self._hangs:
            raise psycopg.OperationalError("The database is still not answering.")

    def _connect(self, conn_params: dict[str, Any]) -> None:
        began = monotonic()
        try:
            with DeadlineConnection.connect(**conn_params, autocommit=True) as connection:
                _check(connection)  # PgBouncer accepts connections whatever is behind it.
        except psycopg.OperationalError:
            self.needed, self._hangs = True, monotonic() > began + PROMPT_S
            raise
        self.needed = self._hangs = False


def _check(connection: Any) -> None:
    connection.patience_s = HEALTH_CHECK_TIMEOUT_S
    ConnectionPool.check_connection(connection)
    connection.patience_s = None


class DatabaseWrapper(base.DatabaseWrapper):
    pool: Any
    probes: defaultdict[str, Probe] = defaultdict(Probe)  # By alias, like the pools.

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not self.pool:
            return super().get_new_connection(conn_params)
        probe = self.probes[self.alias]
        if not probe.needed:
            with suppress(psycopg.OperationalError):
                return self._healthy_connection(conn_params)
        probe.run(conn_params)
        return self._healthy_connection(conn_params)

    def _healthy_connection(self, conn_params: dict[str, Any]) -> Any:
        """The pool's own check tries each dead connection in turn, with pauses, and times out."""
        connection = super().get_new_connection(conn_params)
        try:
            _check(connection)
        except psycopg.OperationalError:
            self.pool.putconn(connection)
            self.pool.drain()  # The others are as old.
            raise
        return connection
