"""The geometry of the last hour's chart, in percent of its plot. The template draws it."""

from datetime import UTC, datetime
from typing import NamedTuple

from .statistics import SOURCES, Traffic


class Segment(NamedTuple):
    source: str
    y: float
    height: float


class Column(NamedTuple):
    time: datetime
    x: float
    traffic: Traffic
    segments: list[Segment]


class Chart:
    def __init__(self, minutes: dict[int, Traffic]) -> None:
        top = _round_up(max(traffic.reads for traffic in minutes.values()))
        self.grid = {0: _short(top), 50: _short(top // 2), 100: "0"}
        self.columns = [
            Column(
                datetime.fromtimestamp(minute * 60, UTC),
                100 * place / len(minutes),
                traffic,
                _stack(traffic, top),
            )
            for place, (minute, traffic) in enumerate(minutes.items())
        ]


def _stack(traffic: Traffic, top: int) -> list[Segment]:
    segments, y = [], 100.0
    for source in SOURCES:
        if height := 100 * traffic.events[source] / top:
            y -= height
            segments.append(Segment(source, y, height))
    return segments


def _short(round_number: int) -> str:
    for suffix, unit in ("B", 10**9), ("M", 10**6), ("k", 10**3):
        if round_number >= unit:
            return f"{round_number / unit:g}{suffix}"
    return str(round_number)


def _round_up(peak: int) -> int:
    """A round number, at least `peak`, whose half is round too."""
    unit = 10 ** max(1, len(str(peak)) - 1)
    tops = (unit * tenths // 10 for tenths in (10, 12, 16, 20, 30, 40, 50, 60, 80, 100))
    return next(top for top in tops if top >= peak)
