"""A flash sale of 500 units to 5,000 buyers, each with a token and an idempotency key."""

from benchmarks import client
from benchmarks.names import BUYERS, LOOKING_RECIPE, NO_CACHE, OURS, RECIPE, ROW_LOCK, WrongAnswer
from benchmarks.peak import Peak
from benchmarks.report import absolute, column, compare

UNITS = 500
BARE = "conditional UPDATE"
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


def run(lab):
    monitor = lab.enter_context(lab.postgres.connect())

    def sale(contender, units, buyers):
        site, offer = contender.site, contender.job("seed.offer", units)
        requests = [client.order(offer, buyer, (201, 409)) for buyer in range(1, buyers + 1)]
        with Peak(lambda: monitor.execute(WAITING).fetchone()[0]) as waiting:
            answers = client.play(site, requests)
        sold = [answer for answer in answers if answer.status == 201]
        left, orders = contender.job("seed.stock_and_orders", offer)
        if (len(sold), orders, left) != (units, units, 0):
            raise WrongAnswer(f"{contender.name}: {len(sold)} sold, {orders} orders, {left} left.")
        rates = client.per_second(answers), client.per_second(sold)
        return *rates, client.p99_ms(answers), waiting.most

    everyone = [OURS, RECIPE, LOOKING_RECIPE, ROW_LOCK, NO_CACHE]
    lab.in_turns(everyone, lambda each: sale(each, 16, 64), rounds=1)
    results = lab.in_turns(everyone, lambda each: sale(each, lab.scaled(UNITS), lab.scaled(BUYERS)))
    results[BARE] = results.pop(NO_CACHE)
    rate, sales, p99, waiting = (column(results, lambda r, n=n: r[n]) for n in range(4))

    yield compare("Requests a second", rate, "≥ 2", best=max, against=[RECIPE])
    figure = "The same, beside the recipe that looks first"
    yield compare(figure, rate, "≥ 2", best=max, against=[LOOKING_RECIPE])
    figure = "The same, beside the database alone"
    yield compare(figure, rate, "≥ 1", best=max, against=[ROW_LOCK, BARE])
    yield compare("Orders a second until sold out", sales, best=max)
    yield compare("p99, ms", p99, "≤ 0.5", against=[RECIPE, LOOKING_RECIPE])
    yield absolute("Peak connections waiting on locks", waiting, "≤ 1")
