"""The price of the promises to a writer: the triggers, the drain and the wait of one lease."""

from itertools import count

from benchmarks import client
from benchmarks.names import NO_CACHE, OURS
from benchmarks.report import compare

PAIR = [OURS, NO_CACHE]


def run(lab):
    few, many = range(1, lab.scaled(30) + 1), range(1, lab.scaled(1000) + 1)
    sold, buyers = count(), range(1, len(few) + 1)

    def orders(contender):
        offer = contender.job("seed.offer", len(buyers))
        return [client.order(offer, buyer) for buyer in buyers]

    patches = lab.one_at_a_time(PAIR, lambda _: [client.patch(pk, next(sold)) for pk in few])
    yield compare("A PATCH, ms", patches)
    yield compare("An order, ms", lab.one_at_a_time(PAIR, orders))
    one = lab.in_turns(PAIR, lambda each: each.job("writes.save", few) / len(few) * 1000)
    yield compare("A `save()`, ms", one)
    loop = lab.in_turns(PAIR, lambda each: each.job("writes.save", many), rounds=1)
    yield compare(f"{len(many):,} saves in a loop, s", loop)
    atomic = lab.in_turns(PAIR, lambda each: each.job("writes.save", many, atomic=True), rounds=1)
    yield compare(f"{len(many):,} saves in one transaction, s", atomic)
