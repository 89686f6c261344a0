"""A hit with no HTTP, in ms, with time added to each round trip to Redis.

The aim is one round trip, which `get_or_set` takes: read here as within 10% of it.
"""

from functools import partial

from benchmarks.names import GET_OR_SET, OURS
from benchmarks.report import compare
from tests.servers import Proxy

PAIR = [OURS, GET_OR_SET]


def run(lab):
    links = {name: lab.enter_context(Proxy(lab[name].redis)) for name in PAIR}
    far = {name: lab[name].new_process(REDIS_URL=links[name].url) for name in PAIR}
    hits = lab.scaled(30)

    def hit(pks, source, pause_s, contender):
        contender.empty_cache()
        contender.job("reads.fill_redis", pks)
        far[contender.name]("reads.mean_s", [1, 1])
        return far[contender.name]("reads.mean_s", pks, source, pause_s) * 1000

    for added_ms in (2, 10):
        for link in links.values():
            link.round_trip_s = added_ms / 1000
        for kind, measure in {
            "in memory, one after another": partial(hit, [1] * hits, "memory", 0),
            "in memory, after a pause": partial(hit, [1] * hits, "memory", 0.006),
            "in Redis": partial(hit, range(2, 2 + hits), "redis", 0),
        }.items():
            yield compare(f"+{added_ms} ms: {kind}", lab.in_turns(PAIR, measure), "≤ 1.1")
    for process in far.values():
        process.close()
