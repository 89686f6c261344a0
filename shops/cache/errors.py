"""What can go wrong, and the log of it."""

import logging
import threading

from django.db import OperationalError

from .clock import monotonic

logger = logging.getLogger("shops.cache")


class Unavailable(Exception):
    """No right answer can be given now. Trying again later may work."""


class Overdue(Unavailable):
    """Another reader's load did not finish in the time that this one could wait."""


class RedisDown(Unavailable):
    """Redis refused the connection, timed out or answered with an error."""


class RedisFull(RedisDown):
    """Redis is up but would not take a lock or an entry."""


class DatabaseFailed(Unavailable, OperationalError):
    """A load lost the database. Code that catches Django's own error catches this too."""


class Outage:
    """A fault that lasts. It logs one line when it starts and one when it ends."""

    def __init__(self, start_message: str, end_message: str) -> None:
        self.active = False
        self.is_logged = True
        self.cause = ""
        self.failed_at = float("-inf")
        self._messages = start_message, end_message
        self._lock = threading.Lock()

    def begin(self, cause: object) -> None:
        with self._lock:
            self.failed_at = monotonic()
            if not self.active:
                self.active = True
                self.cause = f"{self._messages[0]}: {' '.join(str(cause).split())}"
                self._log(self.cause)

    def end(self, worked_since: float) -> None:
        with self._lock:
            if self.active and self.failed_at < worked_since:
                self.active = False
                self._log(self._messages[1])

    def _log(self, message: str) -> None:
        if self.is_logged:
            logger.warning("%s", message)
