"""Logging in, and starting the server."""

import time

from benchmarks import client
from benchmarks.names import ADMIN, NO_CACHE, OURS, PASSWORD
from benchmarks.report import Figure


def run(lab):
    credentials, token = {"username": "admin", "password": PASSWORD}, b'"token":"%d"' % ADMIN
    login = client.request("/api/auth/login/", token, method="POST", body=credentials)

    def log_in(name):
        return client.median_ms(lab[name].site, [login] * 3)

    def start(name):
        site, begun = lab[name].new_site(), time.monotonic()
        with site:
            client.play(site, [client.shop(1)], connections=1)
            return time.monotonic() - begun

    for label, measure in {
        "A login, ms": log_in,
        "From `serve` to the first shop, s": start,
    }.items():
        yield Figure(label, lab.in_turns([OURS, NO_CACHE], measure), [[NO_CACHE]])
