"""A PostgreSQL connection that gives up on a server that hangs."""

from contextlib import suppress
from typing import Any

import psycopg
from psycopg.errors import _WaitTimeout

from shops.cache.conf import config


class DeadlineConnection(psycopg.Connection[Any]):
    """statement_timeout needs a live server to enforce it. This bound is kept by the client."""

    patience_s: float | None = None  # The default is the helper's deadline.

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        patience_s = self.patience_s or config().deadline_s
        try:
            return super().wait(gen, interval, patience_s)
        except _WaitTimeout:
            # A backend that waits for a lock would outlive the socket. A dead one cannot hear.
            with suppress(psycopg.Error):
                self.cancel_safe(timeout=0.1)
            self.pgconn.finish()
            raise psycopg.OperationalError(f"No answer within {patience_s:g} s.") from None
