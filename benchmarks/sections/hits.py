"""As many hits a second as the server can answer."""

from benchmarks import client, wrk
from benchmarks.names import (
    CACHE_PAGE,
    CACHEOPS,
    DOGPILE,
    EMPTY,
    NO_CACHE,
    OURS,
    RECIPE,
    SITE_CACHES,
    opening,
)
from benchmarks.report import Figure

# What is asked for, how its answer goes on, the token, and the peers.
SHOP = "/api/shops/1/", opening(1), None, [*SITE_CACHES, RECIPE, DOGPILE, NO_CACHE]
PAGE = "/api/shops/", opening(50), None, [*SITE_CACHES, NO_CACHE]
TOKEN = "/api/shops/1/", opening(1), 1, [CACHEOPS, CACHE_PAGE, RECIPE]
KINDS = {"One shop": SHOP, "A page of 50 shops": PAGE, "One shop, with a token": TOKEN}


def run(lab):
    def rate(entrant):
        kind, name = entrant
        path, expected, token, _ = KINDS[kind]
        if name == EMPTY:
            name, path = NO_CACHE, "/api/empty/1/"
        site = lab[name].site
        client.play(site, [client.request(path, user=token)] * 32)  # It has been idle.
        return wrk.per_second(site, path, expected, token)

    # All in the same rounds, so that one kind of hit can be set beside another.
    entrants = [(kind, name) for kind, (*_, peers) in KINDS.items() for name in [OURS, *peers]]
    rates = lab.in_turns([*entrants, ("One shop", EMPTY)], rate)
    for kind, (*_, peers) in KINDS.items():
        samples = {name: values for (each, name), values in rates.items() if each == kind}
        yield Figure(f"{kind}, hits a second", samples, [peers], more_is_better=True)
    for kind in list(KINDS)[1:]:
        pairs = zip(rates[kind, OURS], rates["One shop", OURS], strict=True)
        yield Figure(f"{kind}, % of one shop's rate", {OURS: [100 * a / b for a, b in pairs]})
