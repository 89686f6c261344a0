"""The drain that readers start each second, for the writes that no hook saw."""

import threading
from contextlib import suppress
from typing import Any

from django.db import DatabaseError, InterfaceError, connections

from ..clock import monotonic
from ..conf import config
from ..digest import digest
from ..engine.freshness import Backlog, NoAnswer
from ..errors import Outage, RedisDown
from ..redis.client import Client
from ..redis.store import Store
from .catalog import CHANGE_TABLE, Catalog
from .drain import drain
from .session import in_transaction, is_in_memory, run
from .triggers import DIALECTS, has_change_table, read_catalog

MAX_BACKLOG_COUNTED = 100_000


def route_to(database: str) -> str:
    """All of a database's settings that can choose another server, schema or role."""
    server = connections.settings[database]
    options = map(server["OPTIONS"].get, ("options", "service", "assume_role"))
    return digest(*(str(server[key]) for key in ("HOST", "PORT", "USER")), *options, size=8)


class Timer:
    """It has the one database connection that the cache keeps for itself."""

    def __init__(self, database: str, client: Client, store: Store) -> None:
        self.catalog: Catalog | None = None
        self.backlog: int | None = None  # The changes that the last round found waiting.
        self.trigger_outage = Outage("Some tables are not cached", "Every table has its triggers.")
        self._database, self._client, self._store = database, client, store
        self._route = route_to(database)
        self._catalog_of: tuple[object, bytes] = None, b""  # A stamp and an epoch.
        self._idle: Any = None
        self._idle_since = 0.0
        self._lock = threading.Lock()

    def catch_up(self) -> bytes:
        """Drain, and return the epoch in which the database's stamp and the catalog hold."""
        usual = connections[self._database]
        if usual.vendor not in DIALECTS:
            raise RuntimeError(f"There are no triggers for {usual.vendor}.")
        if is_in_memory(usual):  # Django's default in tests fails when two connections meet.
            usual.ensure_connection()
            return self._drain_and_confirm(usual)
        if connection := self._swap_idle(None):
            with suppress(NoAnswer):  # The database may have restarted since it was last used.
                stamp, epoch = self._catalog_of[0], self._use(connection)
                if stamp == self._catalog_of[0]:
                    return epoch
                self.close_if_idle(0)  # It may be to a SQLite file that has been replaced.
        with suppress(NoAnswer):  # Connecting also times out if this process is held up.
            return self._use(self._new_connection())
        return self._use(self._new_connection())

    def close_if_idle(self, idle_s: float | None = None) -> None:
        if monotonic() >= self._idle_since + (config().idle_s if idle_s is None else idle_s):
            self._close(self._swap_idle(None))

    def _use(self, connection: Any) -> bytes:
        dialect, keep = DIALECTS[connection.vendor], False
        try:
            connection.ensure_connection()
            if dialect.BEGIN_ROUND:
                run(connection, dialect.BEGIN_ROUND)
            try:
                epoch, keep = self._drain_and_confirm(connection), True
                return epoch
            except (Backlog, RedisDown):
                keep = True
                raise
            finally:
                if keep and in_transaction(connection):
                    run(connection, "COMMIT")
        except (DatabaseError, InterfaceError) as error:
            self.backlog, keep = None, False  # It may lead to a primary that has been demoted.
            if dialect.is_no_answer(error):
                raise NoAnswer(error) from error
            raise
        finally:
            self._idle_since = monotonic()
            self._close(self._swap_idle(connection) if keep else connection)

    def _drain_and_confirm(self, connection: Any) -> bytes:
        stamp = DIALECTS[connection.vendor].stamp(connection)
        if is_new := stamp != self._catalog_of[0]:
            self._read_catalog(connection, stamp, b"")
        waiting = f"SELECT 1 FROM {CHANGE_TABLE} LIMIT {MAX_BACKLOG_COUNTED}"
        ((self.backlog,),) = run(connection, f"SELECT count(*) FROM ({waiting}) AS waiting")
        drain(connection, self._store)
        history = self._client.info("replication").get("master_replid")
        epoch = self._store.confirm(self._route, digest(stamp, history))
        if not is_new and epoch != self._catalog_of[1]:  # A migration may have added a function.
            self._read_catalog(connection, stamp, epoch)
        self._catalog_of = stamp, epoch
        return epoch

    def _read_catalog(self, connection: Any, stamp: object, epoch: bytes) -> None:
        begun, self.catalog = monotonic(), read_catalog(connection)
        if tables := ", ".join(self.catalog.unguarded):
            self.trigger_outage.begin(f"`manage.py migrate` must put triggers on {tables}.")
        else:
            self.trigger_outage.end(begun)
        if not has_change_table(connection):
            raise RuntimeError("There is no change table. Run `manage.py migrate`.")
        self._catalog_of = stamp, epoch

    def _new_connection(self) -> Any:
        connection: Any = connections.create_connection(self._database)
        settings = connection.settings_dict
        options = DIALECTS[connection.vendor].timer_options(settings["OPTIONS"])
        connection.settings_dict = settings | {"OPTIONS": options, "AUTOCOMMIT": True}
        connection.inc_thread_sharing()  # Each round has a thread of its own.
        return connection

    def _swap_idle(self, connection: Any) -> Any:
        with self._lock:
            connection, self._idle = self._idle, connection
        return connection

    @staticmethod
    def _close(connection: Any) -> None:
        if connection:
            with suppress(DatabaseError, InterfaceError):
                connection.close()
