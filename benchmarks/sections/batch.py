"""A batch of 100 cached shops over HTTP, beside `cache.get_many` in a lean DRF view."""

from benchmarks import client
from benchmarks.names import GET_OR_SET, OURS, opening
from benchmarks.report import compare

PKS = range(1, 101)


def run(lab):
    def batches(contender):
        path = "/api/shops/" if contender.name == OURS else "/api/batch/"
        return [client.batch(PKS, *map(opening, PKS), path=path)] * lab.scaled(1000)

    times = lab.one_at_a_time([OURS, GET_OR_SET], batches, lab.many_rounds)
    times["get_many"] = times.pop(GET_OR_SET)
    yield compare("A batch, ms", times, "≥ 2", speedup=True)
