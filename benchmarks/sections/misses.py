"""An uncontended miss over HTTP, in ms.

The stock view builds a serializer for each request, as DRF does. All the others keep theirs.
"""

from benchmarks import client
from benchmarks.names import NO_CACHE, OURS, PEERS, STOCK
from benchmarks.report import compare


def run(lab):
    def misses(contender):
        contender.empty_cache()
        source = contender.says("rebuilt")
        return [client.shop(pk, source) for pk in range(2, 2 + lab.scaled(100))]

    times = lab.one_at_a_time([OURS, STOCK, *PEERS], misses)
    yield compare("A miss, beside the stock view", times, "≤ 1.5", against=[STOCK])
    pair = {name: times[name] for name in (OURS, NO_CACHE)}
    yield compare("A miss, beside the tuned uncached view", pair, "≤ 1.5")
