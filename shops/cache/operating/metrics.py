"""The cache as Prometheus metrics. Every worker of every host gives the same counts."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from ..errors import Unavailable
from ..sources.declaration import databases, declarations
from . import statistics
from .health import health

_EVENTS = {
    "stored": ("rebuilds", "Entries stored after a miss, a refresh or a warming."),
    "refused": ("refused_stores", "Loads not stored, for a write meanwhile or a full Redis."),
    "error": ("errors", "Reads that failed, or that lost Redis on their way."),
}


class CacheCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _gauges()
        yield from _counters()


def _gauges() -> Iterator[Metric]:
    def gauge(name: str, meaning: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"shopcache_{name}", meaning, labels=["database"])

    redis_up = gauge("redis_up", "1 while the answering process can use Redis.")
    database_up = gauge("database_up", "1 while the answering process can use the database.")
    triggers_whole = gauge("triggers_whole", "1 while every watched table has its triggers.")
    draining = gauge("draining", "1 while the answering process can drain the changes.")
    waiting = gauge("change_backlog", "Recorded changes that are not yet drained.")
    for database in databases():
        now = health(database)
        if now.backlog is not None:
            waiting.add_metric([database], now.backlog)
        draining.add_metric([database], not (now.drain_problem or now.database_problem))
        redis_up.add_metric([database], not now.redis_problem)
        database_up.add_metric([database], not now.database_problem)
        triggers_whole.add_metric([database], not now.trigger_problem)
    yield from (redis_up, database_up, triggers_whole, draining, waiting)


def _counters() -> Iterator[Metric]:
    try:
        totals = list(map(statistics.totals, databases()))
    except Unavailable:  # Left out, because zeros would read as a reset. redis_up says why.
        return
    # Another process may have imported a function or a view that this one has not.
    labels = sorted(set(declarations).union(*totals))
    by_label = {label: sum((each[label] for each in totals), Counter[str]()) for label in labels}
    reads = CounterMetricFamily(
        "shopcache_reads", "Reads, by where the answer came from.", labels=["model", "source"]
    )
    for label, counts in by_label.items():
        for source in statistics.SOURCES:
            reads.add_metric([label, source], counts[source])
    yield reads
    for event, (name, meaning) in _EVENTS.items():
        family = CounterMetricFamily(f"shopcache_{name}", meaning, labels=["model"])
        for label, counts in by_label.items():
            family.add_metric([label], counts[event])
        yield family


registry = CollectorRegistry()
registry.register(CacheCollector())
