"""A process of readers: `python -m tests.cache.crowd ID THREADS`, driven over stdin and stdout.

It prints "loading" at each load, which then lasts until a line comes in, and "blocked" when all
its threads are behind another's load. At the end it prints each reader's answer.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import django


def say(line):
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def main(pk, threads):
    from django.conf import settings

    from shops.cache.conf import config
    from shops.cache.engine import freshness
    from shops.cache.engine.flights import Flights
    from shops.cache.redis import locks
    from shops.cache.sources.rows.query import Query
    from shops.caches import shop_cache

    settings.SHOP_CACHE |= {"REDIS_TIMEOUT_S": 30, "DEADLINE_S": 60}  # The machine may be busy.
    config.cache_clear()
    freshness.PATIENCE_S = freshness.ABANDON_S = 30
    if threads > 1:  # A lone reader is there to be killed, and keeps the real lock.
        locks.LOCK_MS = 60_000
    blocked, lock = set(), threading.Lock()

    def noting(function):
        def noted(*args):
            with lock:
                before = len(blocked)
                blocked.add(threading.get_ident())
                if before < len(blocked) == threads:
                    say("blocked")
            return function(*args)

        return noted

    def held_load(*args, load=Query.rows):
        say("loading")
        sys.stdin.readline()
        return load(*args)

    Flights._follow = staticmethod(noting(Flights._follow))
    locks.Locks.wait, Query.rows = noting(locks.Locks.wait), held_load
    say("ready")
    sys.stdin.readline()
    with ThreadPoolExecutor(threads) as pool:
        for entry in pool.map(shop_cache.get, [pk] * threads):
            say(f"{entry.source} {entry.data['name']}")


if __name__ == "__main__":
    django.setup()
    main(*map(int, sys.argv[1:]))
