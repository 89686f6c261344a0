"""Hits on one hot shop."""

from benchmarks import chart, client, wrk
from benchmarks.lab import WORKERS
from benchmarks.names import CACHES, EMPTY, OURS, PEERS, opening
from benchmarks.report import compare
from shopsite.database import THREADS_PER_WORKER


def run(lab):
    def over_http(contender):
        return wrk.per_second(contender.site, "/api/shops/1/", opening(1), lab.options.seconds)

    rates = lab.in_turns([OURS, *PEERS, EMPTY], over_http)
    yield compare("Hits a second over HTTP", rates, "≥ 2", best=max, against=PEERS)
    pair = {name: rates[name] for name in (OURS, EMPTY)}
    yield compare("The same, beside an empty view", pair, "≥ 0.9")
    if lab.options.chart:
        setting = (
            f"{WORKERS} workers of {THREADS_PER_WORKER} threads, {client.CONNECTIONS} connections. "
            "Bars are medians, and lines run from the slowest turn to the fastest."
        )
        lab.options.chart.write_text(chart.draw("Hits a second over HTTP", setting, rates))

    def through_helper(contender):
        contender.job("reads.mean_s", [1] * 100)
        # Ours runs for about as long as a peer, and so through many polls.
        hits = lab.scaled(50_000 if contender.name == OURS else 3000)
        return contender.job("reads.mean_s", [1] * hits, "memory") * 1e6

    costs = lab.in_turns([OURS, *CACHES], through_helper)
    yield compare("A hit with no HTTP, µs", costs, "≥ 10", speedup=True)
