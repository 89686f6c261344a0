"""Threads with database connections of their own.

A caller's connection may hold an old snapshot, a request's time zone or a socket that hangs.
These are never in a transaction, and the caller can stop waiting for them.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import Error, InterfaceError, OperationalError, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from ..conf import config

T = TypeVar("T")


def in_transaction(connection: BaseDatabaseWrapper) -> bool:
    """Ask the driver too: Django does not know of a raw BEGIN."""
    driver = connection.connection
    if driver is None:
        return False
    if connection.in_atomic_block:
        return True
    if connection.vendor == "postgresql":
        return driver.pgconn.transaction_status in (2, 3)  # In one, or in a failed one.
    return connection.vendor == "sqlite" and driver.in_transaction


def is_in_memory(connection: Any) -> bool:
    return connection.vendor == "sqlite" and connection.is_in_memory_db()


class Workers:
    """Up to `limit` daemon threads, started on demand, that end when idle."""

    def __init__(self, database: str, limit: int, patience_s: float | None = None) -> None:
        self._database = database
        self._limit = limit
        self._patience_s = patience_s
        self._idle_s = config().idle_s
        # SQLite in memory (Django's test default) fails at once when two connections meet.
        self._inline = is_in_memory(connections[database])
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._threads = self._unfinished = 0
        self._abandoned: set[Future[Any]] = set()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        if self._inline:
            _complete(future, lambda: self._run_inline(job))
            return future
        with self._lock:
            self._unfinished += 1
            if self._threads < min(self._unfinished, self._limit):
                threading.Thread(target=self._work, name="shopcache-worker", daemon=True).start()
                self._threads += 1
        self._jobs.put((job, future))
        future.add_done_callback(self._finished)
        return future

    def abandon(self, future: Future[Any]) -> None:
        """Stop waiting for a job. One that has begun cannot be stopped."""
        if not future.cancel():
            self._abandoned.add(future)
            future.add_done_callback(self._abandoned.remove)

    @property
    def stuck(self) -> bool:
        """Whether abandoned jobs still run, and someone is already waiting for yet another."""
        return 0 < len(self._abandoned) < self._unfinished

    def _finished(self, _future: object) -> None:
        with self._lock:
            self._unfinished -= 1

    def dismiss(self) -> None:
        """End the idle threads now, and with them their connections."""
        for _ in range(self._threads):
            self._jobs.put(None)

    def _run_inline(self, job: Callable[[], T]) -> T:
        if in_transaction(connections[self._database]):
            raise OperationalError("An in-memory database cannot be cached inside a transaction.")
        return job()

    def _work(self) -> None:
        connection = connections[self._database]
        if connection.vendor == "postgresql":
            # Not from Django's pool: callers hold its connections while they wait for us.
            options = {"connect_timeout": 2, **connection.settings_dict["OPTIONS"], "pool": None}
            connection.settings_dict = {**connection.settings_dict, "OPTIONS": options}
        connection.settings_dict = {**connection.settings_dict, "AUTOCOMMIT": True}
        while True:
            with suppress(Empty):
                if task := self._jobs.get(timeout=self._idle_s):
                    _complete(task[1], lambda: self._run(connection, task[0]))
                    continue
            with self._lock:
                if self._unfinished < self._threads:
                    self._threads -= 1
                    break
        connections.close_all()

    def _run(self, connection: BaseDatabaseWrapper, job: Callable[[], T]) -> T:
        reused = connection.connection is not None
        try:
            if not reused:
                self._connect(connection)
            return job()
        except (OperationalError, InterfaceError):
            with suppress(Error):
                connection.close()
            if reused:  # The database may have restarted since.
                return self._run(connection, job)
            raise

    def _connect(self, connection: BaseDatabaseWrapper) -> None:
        connection.ensure_connection()
        if connection.vendor == "postgresql":
            from .deadline import DeadlineConnection

            # Outside its pool, Django has no option for the connection's class.
            connection.connection.__class__ = DeadlineConnection
            connection.connection.patience_s = self._patience_s
        elif connection.vendor == "sqlite":
            (journal,) = connection.connection.execute("PRAGMA journal_mode").fetchone()
            if journal == "wal":  # A drain's delete, if lost in a power cut, is only done again.
                connection.connection.execute("PRAGMA synchronous = NORMAL")


def _complete(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
