"""A whole site's traffic, with writes of shops among the reads."""

import random
from collections import defaultdict
from datetime import datetime
from itertools import accumulate, count, cycle, islice

from benchmarks import client
from benchmarks.names import (
    AREAS,
    BUYERS,
    CACHALOT,
    CACHEOPS,
    CATEGORIES,
    NO_CACHE,
    OURS,
    SITE_CACHES,
)
from benchmarks.report import Figure, column

REQUESTS = 2000
# Each turn empties the cache and plays the same reads again and again, with this percentage of
# these writes. A new shop is our worst, since any list might have to show it.
PASSES = {
    "From cold, 1% writes": (1, client.patch),
    "Warm, 0.2% writes": (0.2, client.patch),
    "Warm, 1% writes": (1, client.patch),
    "Warm, 10% writes": (10, client.patch),
    "Warm, 1% new shops": (1, client.new_shop),
}
ORDERINGS = ["id", "-rating", "avg_price", "-sold", "name"]


def run(lab):
    reads = site_reads(lab, lab.scaled(REQUESTS))
    turns, written = defaultdict(count), defaultdict(lambda: defaultdict(list))

    def turn(name):
        site, figures = lab[name].site, {"stale": 0}
        pick = random.Random(next(turns[name]))  # Other writes in each turn, the same for all.
        client.play(site, [client.shop(1)] * 64)  # It has been idle since its last turn.
        lab[name].empty_cache()
        for label, (percent, write) in PASSES.items():
            answers = client.play(site, with_writes(reads, percent, write, pick))
            figures[label] = client.per_second(answers)
            figures["stale"] += count_stale(answers, written[name])
        return figures

    results = lab.in_turns([OURS, *SITE_CACHES, NO_CACHE], turn)
    against = [SITE_CACHES, [CACHEOPS, CACHALOT], [NO_CACHE]]
    for label in PASSES:
        rates = column(results, label)
        yield Figure(f"{label}, requests a second", rates, against, more_is_better=True)
    stale = {name: [sum(each)] for name, each in column(results, "stale").items()}
    yield Figure(f"Stale answers in {lab.turns * len(PASSES) * len(reads):,} requests", stale)


def zipf(pick, population, length):
    """The nth of the population comes 1/n as often as the first."""
    weights = accumulate(1 / rank for rank in range(1, len(population) + 1))
    return pick.choices(population, cum_weights=list(weights), k=length)


def site_reads(lab, length):
    """Pairs of a request and the shop that a write in its place would change."""
    pick = random.Random(7)
    if trace := lab.options.trace:
        pks = [(pk - 1) % lab.shops + 1 for pk in islice(cycle(trace), length)]
    else:
        pks = zipf(pick, pick.sample(range(1, lab.shops + 1), lab.shops), length)
    lists, searches, nearby, users = (
        iter(zipf(pick, population, length))
        for population in [*queries(pick), range(1, BUYERS + 1)]
    )
    twenty_fourths = {
        client.shop: 12,
        lambda _: client.page(next(lists), b'"name":"Shop '): 4,
        lambda _: client.page(next(searches)): 2,
        lambda _: client.page(next(nearby)): 2,
        lambda pk: client.shop(pk, user=next(users)): 2,
        lambda pk: client.request(f"/api/offers/{pk}/", b'"shop":%d,' % pk): 1,
        lambda pk: client.request(f"/api/shops/{pk}/offers/", b'"shop":%d,' % pk): 1,
    }
    kinds = pick.choices(list(twenty_fourths), list(twenty_fourths.values()), k=length)
    return [(kind(pk), pk) for kind, pk in zip(kinds, pks, strict=True)]


def queries(pick):
    """The lists, the searches and the nearby queries, each with the most popular first."""
    filters = [f"category=category+{n}" for n in range(CATEGORIES)]
    filters += [f"area=Area+{n}" for n in range(AREAS)]
    filtered = [f"{each}&ordering={ordering}" for each in filters for ordering in ORDERINGS]
    pick.shuffle(filtered)
    places = [f"{pick.uniform(55, 56):.4f},{pick.uniform(-4, -3):.4f}" for _ in range(1000)]
    return (
        [f"ordering={ordering}" for ordering in ORDERINGS] + filtered,
        [f"search={number}" for number in pick.sample(range(100, 1000), 900)],
        [f"near={place}&within=2000" for place in places],
    )


def with_writes(reads, percent, write, pick):
    requests = [request for request, _ in reads]
    for place in pick.sample(range(len(reads)), round(len(reads) * percent / 100)):
        requests[place] = write(reads[place][1], sold=pick.randrange(10_000))
    return requests


def count_stale(answers, written):
    """Answers that show a shop older than a write that was answered before they were asked for.

    `updated_at` orders one shop's versions, because it is set while the row is locked.
    """

    def version(shop):
        return datetime.fromisoformat(shop["updated_at"])

    def is_old(shop, sent):
        writes = written.get(shop["id"], ()) if "updated_at" in shop else ()  # Or it is an offer.
        return any(ended < sent and version(shop) < newer for ended, newer in writes)

    reads = []
    for answer in answers:
        body = answer.json()
        if answer.request.data.startswith(b"PATCH"):
            written[body["id"]].append((answer.ended, version(body)))
        else:
            reads.append((body.get("results", [body]), answer.sent))
    return sum(any(is_old(shop, sent) for shop in shops) for shops, sent in reads)
