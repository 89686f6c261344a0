"""Whether Redis, the database and the triggers are as the cache needs them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from django.db import DatabaseError, InterfaceError, connections

from ..errors import Outage, RedisDown
from ..runtime import runtimes
from ..watching.triggers import TABLE

MAX_BACKLOG_COUNTED = 100_000
_BACKLOG_WAIT_S = 1


@dataclass(frozen=True)
class Health:
    """As this process sees it. Each problem is a sentence, or "" when there is none."""

    redis_problem: str
    database_problem: str
    trigger_problem: str
    redis_info: dict[str, str]
    redis_round_trip_s: float


def health(database: str) -> Health:
    runtime = runtimes[database]
    runtime.keeper.look()
    sent, info = monotonic(), b""
    with suppress(RedisDown):  # The store has noted the outage.
        info = runtime.store.run("info", [])
    return Health(
        redis_problem=_cause(runtime.store.outage),
        database_problem=_cause(runtime.keeper.database_outage),
        trigger_problem=_cause(runtime.keeper.trigger_outage),
        redis_round_trip_s=monotonic() - sent,
        redis_info=dict(re.findall(r"^(\w+):(\S*)", info.decode(errors="replace"), re.MULTILINE)),
    )


def backlog(database: str) -> int | None:
    """How many recorded changes are not yet drained, or None if the database does not say."""

    def count() -> int:
        rows = f"SELECT 1 FROM {TABLE} LIMIT {MAX_BACKLOG_COUNTED}"
        with connections[database].cursor() as cursor:
            cursor.execute(f"SELECT count(*) FROM ({rows}) AS waiting")
            return cursor.fetchone()[0]

    job = runtimes[database].loaders.submit(count)
    try:
        return job.result(_BACKLOG_WAIT_S)
    except (TimeoutError, DatabaseError, InterfaceError):  # `health` names the cause.
        job.cancel()
        return None


def _cause(outage: Outage) -> str:
    return outage.cause if outage.active else ""
