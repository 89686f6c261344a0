"""How long an entry lives, given what its load read."""

import random
from datetime import UTC, datetime, time, timedelta

from django.utils import timezone

from ..conf import config
from ..reads.read_set import ReadSet

CLOCK_LIFETIME_S = 1
MAX_KEYS = 10_000


class Lifetimes:
    """For one declaration."""

    def __init__(self, own_s: float | None) -> None:
        if own_s is not None and not (isinstance(own_s, int | float) and own_s > 0):
            raise ValueError(f"A lifetime must be a number of seconds above 0, not {own_s!r}.")
        self.own_s = own_s
        self._times_passed: dict[str, tuple[int, float]] = {}  # By key: their hash, and since when.

    def ends(
        self, key: str, read_set: ReadSet, now: float, *, missing: bool
    ) -> tuple[float, float]:
        """Until when it is fresh, and until when it may be served while it cannot be reloaded."""
        if self.own_s:
            fresh_until = now + self.own_s * random.uniform(0.9, 1)
        else:
            usual_s = config().missing_lifetime_s if missing else config().lifetime_s
            fresh_until = now + usual_s * random.uniform(0.9, 1.1)
        usable_until = fresh_until if missing else fresh_until + config().grace_s
        if read_set.asks_the_time or (read_set.times and not self._is_steady(key, read_set, now)):
            usable_until = min(usable_until, now + CLOCK_LIFETIME_S)
        elif read_set.times:  # Perhaps today's date.
            usable_until = min(usable_until, _next_midnight(now))
        usable_until = min(usable_until, read_set.usable_until)
        return min(fresh_until, read_set.fresh_until, usable_until), usable_until

    def _is_steady(self, key: str, read_set: ReadSet, now: float) -> bool:
        """Whether an earlier load passed the same times, so that they are not the clock's."""
        times = hash(repr(read_set.times))
        before, since = self._times_passed.get(key, (None, now))
        if before != times:
            if len(self._times_passed) >= MAX_KEYS:
                self._times_passed.clear()
            self._times_passed[key] = times, now
        return before == times and now >= since + CLOCK_LIFETIME_S


def _next_midnight(now: float) -> float:
    zones = UTC, timezone.get_default_timezone(), timezone.get_current_timezone()
    return min(
        datetime.combine(datetime.fromtimestamp(now, zone) + timedelta(1), time(), zone).timestamp()
        for zone in zones
    )
