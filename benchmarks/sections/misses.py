"""Misses over HTTP, one at a time."""

import random
from functools import partial

from benchmarks import client
from benchmarks.names import CACHEOPS, NO_CACHE, OURS, STOCK, opening
from benchmarks.report import Figure
from benchmarks.sections.replay import queries


def run(lab):
    def turn(requests, name):
        contender = lab[NO_CACHE if name == STOCK else name]
        contender.empty_cache()
        source = contender.says("rebuilt")
        return client.median_ms(contender.site, requests(name, source))

    def shops(name, source):
        route = "stock" if name == STOCK else "shops"
        pks = range(2, 2 + lab.scaled(100))
        return [client.request(f"/api/{route}/{pk}/", opening(pk), source) for pk in pks]

    def pages(asked, name, source):
        return [client.page(query, source) for query in asked[: lab.scaled(20)]]

    times = lab.in_turns([OURS, STOCK, NO_CACHE, CACHEOPS], partial(turn, shops))
    yield Figure("A miss of one shop, ms", times, [[STOCK], [NO_CACHE]])
    labels = ["a list", "a search", "a nearby query"]
    for label, asked in zip(labels, queries(random.Random(7)), strict=True):
        times = lab.in_turns([OURS, STOCK, CACHEOPS], partial(turn, partial(pages, asked)))
        yield Figure(f"A miss of {label}, ms", times, [[STOCK]])
