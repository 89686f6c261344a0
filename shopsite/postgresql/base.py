import os
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolTimeout

from shopsite.postgresql.deadline import DeadlineConnection

HEALTH_CHECK_TIMEOUT_S = 1
BUSY_WAIT_S = 4  # For a connection, while others of the pool are in use.
PROMPT_S = 0.5  # A probe that takes longer is taken to hang.
GLANCE_S = 0.2  # Others still wait this long for it, in case the database has just come back.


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
        elif self._turn.acquire(timeout=max(GLANCE_S, self._turn_began + PROMPT_S - monotonic())):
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


@dataclass
class ProcessState:
    """What the threads of one process share, by alias."""

    pools: dict[str, Any] = field(default_factory=dict)
    probes: defaultdict[str, Probe] = field(default_factory=lambda: defaultdict(Probe))
    lent: defaultdict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))


# By process id, because some servers fork without telling Python. A child must not use its
# parent's connections, nor close them, so they stay here.
_states: defaultdict[int, ProcessState] = defaultdict(ProcessState)
_inherited: list[Any] = []


class DatabaseWrapper(base.DatabaseWrapper):
    pool: Any
    _connected_in = 0  # A process id.

    @property
    def _connection_pools(self) -> dict[str, Any]:
        return _states[os.getpid()].pools

    def ensure_connection(self) -> None:
        self._forget_inherited()
        super().ensure_connection()

    def close(self) -> None:
        self._forget_inherited()
        _states[os.getpid()].lent[self.alias].discard(self.connection)
        super().close()

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        self._connected_in = os.getpid()
        if not self.pool:
            return super().get_new_connection(conn_params)
        state, give_up_at = _states[os.getpid()], monotonic() + BUSY_WAIT_S
        probe, lent = state.probes[self.alias], state.lent[self.alias]
        while not probe.needed:
            try:
                return self._healthy_connection(conn_params, lent)
            except PoolTimeout:
                if not lent:
                    break
                if monotonic() > give_up_at:  # Busy is not down, so there is nothing to probe.
                    raise
            except psycopg.OperationalError:
                break
        probe.run(conn_params)
        return self._healthy_connection(conn_params, lent)

    def _healthy_connection(self, conn_params: dict[str, Any], lent: set[Any]) -> Any:
        """The pool's own check tries each dead connection in turn, with pauses, and times out."""
        connection = super().get_new_connection(conn_params)
        try:
            _check(connection)
        except psycopg.OperationalError:
            self.pool.putconn(connection)
            self.pool.drain()  # The others are as old.
            raise
        lent.add(connection)
        return connection

    def _forget_inherited(self) -> None:
        if self.connection is not None and self._connected_in != os.getpid():
            _inherited.append(self.connection)
            self.connection = None
