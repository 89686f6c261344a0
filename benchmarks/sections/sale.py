"""A flash sale of one offer. Each buyer has a token and an idempotency key."""

from contextlib import ExitStack
from functools import partial

from benchmarks import client
from benchmarks.names import BARE_UPDATE, BUYERS, OURS, ROW_LOCK, WrongAnswer
from benchmarks.report import Figure, column

UNITS = 1000
ADDED_S = 0.002
PEERS = [BARE_UPDATE, ROW_LOCK]


def run(lab):
    everyone = [OURS, *PEERS]

    def turn(sites, name, known=True):
        contender, site, buyers = lab[name], sites[name], range(1, lab.scaled(BUYERS) + 1)
        sale(contender, site, 32, range(1, 33))  # It has been idle.
        if not known:
            contender.empty_cache()
        elif name == OURS:  # The peers have no cache to fill.
            client.play(site, [client.shop(1, user=buyer) for buyer in buyers])
        return sale(contender, site, lab.scaled(UNITS), buyers)

    near = {name: lab[name].site for name in everyone}
    results = lab.in_turns(everyone, partial(turn, near))
    yield from figures("Loopback", results)
    strangers = lab.in_turns([OURS], partial(turn, near, known=False))
    yield from figures("Loopback, no token cached", results | strangers)

    with ExitStack() as stack:
        link, far = stack.enter_context(lab[OURS].new_process()), {}
        urls = {name: link("link.slowed", lab[name].database_url, ADDED_S) for name in everyone}
        for name, url in urls.items():
            far[name] = lab[name].started_site(DATABASE_URL=url)
            stack.callback(far[name].close)
        yield from figures("2 ms away", lab.in_turns(everyone, partial(turn, far)))
        trips = {name: [lab[name].job("link.round_trip_ms", url)] for name, url in urls.items()}
        yield Figure("2 ms away, a round trip as measured, ms", trips)


def sale(contender, site, units, buyers):
    offer = contender.job("seed.offer", units)
    answers = client.play(site, [client.order(offer, buyer, (201, 409)) for buyer in buyers])
    sold = [answer for answer in answers if answer.status == 201]
    left, orders = contender.job("seed.stock_and_orders", offer)
    if (len(sold), orders, left) != (units, units, 0):
        raise WrongAnswer(f"{contender.name}: {len(sold)} sold, {orders} orders, {left} left.")
    return {"rate": client.per_second(sold), "p99": client.p99_ms(answers)}


def figures(label, results):
    yield Figure(f"{label}, orders a second", column(results, "rate"), [PEERS], more_is_better=True)
    yield Figure(f"{label}, the sale's p99, ms", column(results, "p99"), [PEERS])
