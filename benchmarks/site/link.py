"""Jobs for a slow link to the database. It has its own process, apart from the client's."""

from statistics import median
from time import perf_counter
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg

from tests.servers import Proxy


def slowed(url, round_trip_s):
    """Another URL for that database, which works until this process ends."""
    server = SimpleNamespace(url=url, port=urlsplit(url).port)
    return Proxy(server, round_trip_s=round_trip_s).restore().url


def round_trip_ms(url):
    times = []
    with psycopg.connect(url, autocommit=True) as connection:
        for _ in range(50):
            begun = perf_counter()
            connection.execute("SELECT 1")
            times.append(perf_counter() - begun)
    return median(times) * 1000
