from typing import Any

from django.conf import settings

from shopsite.database import POOL_SIZE, POSTGRESQL
from shopsite.postgresql.deadline import DeadlineConnection

POOL = {
    "connection_class": DeadlineConnection,
    "min_size": 2,
    "max_size": POOL_SIZE,
    "timeout": 1.5,
    # By default it backs off for minutes, and requests would fail on a database that is back.
    "reconnect_timeout": 0.25,
}


def use_pool() -> None:
    """For a process that serves requests. A migration may rightly outlast their deadline."""
    database: dict[str, Any] = settings.DATABASES["default"]
    if database["ENGINE"] == POSTGRESQL and not database.get("CONN_MAX_AGE"):
        database["OPTIONS"].setdefault("pool", POOL)
