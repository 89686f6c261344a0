"""Whether Redis, the database and the triggers are as the cache needs them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..clock import monotonic
from ..errors import Outage, RedisDown
from ..sources.wiring import wiring_of

MAX_AGE_S = 1  # So that probes, however many, cost the database one round a second.


@dataclass(frozen=True)
class Health:
    """As this process sees it. Each problem is a sentence, or "" when there is none."""

    redis_problem: str
    database_problem: str
    drain_problem: str
    trigger_problem: str
    backlog: int | None  # The changes that the last round found waiting, if it could count them.
    redis_info: dict[str, Any]
    redis_round_trip_s: float


def health(database: str) -> Health:
    wiring = wiring_of(database)
    wiring.freshness.refresh(MAX_AGE_S)
    sent, info = monotonic(), {}
    with suppress(RedisDown):  # The client has noted the outage.
        info = wiring.client.info()
    return Health(
        redis_problem=cause_of(wiring.client.outage),
        database_problem=cause_of(wiring.freshness.database_outage),
        drain_problem=cause_of(wiring.freshness.drain_outage),
        trigger_problem=cause_of(wiring.timer.trigger_outage),
        backlog=wiring.timer.backlog,
        redis_round_trip_s=monotonic() - sent,
        redis_info=info,
    )


def cause_of(outage: Outage) -> str:
    return outage.cause if outage.active else ""
