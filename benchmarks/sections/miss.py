"""An uncontended miss over HTTP, in ms.

The stock view builds a serializer for each request, as DRF does. All the others keep theirs.
"""

from benchmarks import client
from benchmarks.names import NO_CACHE, OURS, PEERS, STOCK
from benchmarks.report import compare


def run(lab):
    def miss(contender):
        rebuilt = [b"detail=rebuilt"] * (contender.name == OURS)
        requests = [client.shop(pk, *rebuilt) for pk in range(2, 2 + lab.scaled(100))]
        site = contender.site
        contender.empty_cache()
        return client.median_ms(site, requests)

    times = lab.in_turns([OURS, STOCK, *PEERS], miss)
    yield compare("A miss, beside the stock view", times, "≤ 1.5", against=[STOCK])
    pair = {name: times[name] for name in (OURS, NO_CACHE)}
    yield compare("A miss, beside the tuned uncached view", pair, "≤ 1.5")
