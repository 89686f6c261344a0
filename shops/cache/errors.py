"""What can go wrong, and the log of it."""

import logging
import threading
from time import monotonic

logger = logging.getLogger("shops.cache")


class Unavailable(Exception):
    """No right answer can be given now. Trying again later may work."""


class RedisDown(Unavailable):
    """Redis refused the connection, timed out or answered with an error."""


class Refused(Unavailable):
    """Redis is up but would not take a lock or an entry, as when it is full."""


class Outage:
    """A fault that lasts. It logs one line when it starts and one when it ends."""

    def __init__(self, start_message: str, end_message: str) -> None:
        self.active = False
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
                logger.warning("%s", self.cause)

    def end(self, worked_since: float) -> None:
        with self._lock:
            if self.active and self.failed_at < worked_since:
                self.active = False
                logger.warning("%s", self._messages[1])
