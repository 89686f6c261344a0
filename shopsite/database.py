"""DATABASES["default"], from DATABASE_URL."""

from typing import Any

import dj_database_url

from shopsite.environment import SetupError, data_file

THREADS_PER_WORKER = 8  # For cached reads.
# With the cache's own connection, three hosts of four workers take 96 of PostgreSQL's stock 100.
POOL_SIZE = 7
SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "shopsite.postgresql"


def database_settings(url: str) -> dict[str, Any]:
    database: dict[str, Any]
    database = _parse(url) if url else {"ENGINE": SQLITE, "NAME": str(data_file("db.sqlite3"))}
    if database["ENGINE"] == SQLITE:
        if database["NAME"] == ":memory:":
            raise SetupError("DATABASE_URL names no file, and workers cannot share memory.")
        database["CONN_MAX_AGE"] = None
        options = {
            "init_command": "PRAGMA journal_mode=WAL",  # Readers do not wait for a writer.
            "transaction_mode": "IMMEDIATE",  # A second writer queues, instead of failing.
            "timeout": 8,
        }
    elif database["ENGINE"] == "django.db.backends.postgresql":
        database["ENGINE"] = POSTGRESQL
        # Such a cursor outlives its transaction, which PgBouncer's transaction mode forbids.
        database["DISABLE_SERVER_SIDE_CURSORS"] = True
        options = {"connect_timeout": 2}
    else:
        raise SetupError("DATABASE_URL must start with postgresql:// or sqlite://.")
    return database | {"OPTIONS": options | database.get("OPTIONS", {})}


def _parse(url: str) -> dict[str, Any]:
    try:
        return dict(dj_database_url.parse(url))
    except ValueError:
        # Neither the URL nor the parser's message is shown: either may hold the password.
        raise SetupError(
            "DATABASE_URL is not of the form postgresql://user:password@host:port/name "
            "or sqlite:///path. Percent-encode any special characters in the password."
        ) from None
