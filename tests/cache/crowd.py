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

    from shops.cache.payloads.payload import Payload
    from shops.cache.reading.flights import Flight
    from shops.cache.storage import store
    from shops.cache.storage.store import Store
    from shops.cache.watching import keeper
    from shops.caches import shop_cache

    settings.SHOP_CACHE = {"REDIS_TIMEOUT_S": 30, "DEADLINE_S": 60}  # The machine may be busy.
    keeper.HUNG_S = 30
    if threads > 1:  # A lone reader is there to be killed, and keeps the real lock.
        store.LOCK_MS = 60_000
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

    def held_load(*args, load=Payload.load):
        say("loading")
        sys.stdin.readline()
        return load(*args)

    Flight.wait, Store.wait, Payload.load = noting(Flight.wait), noting(Store.wait), held_load
    say("ready")
    sys.stdin.readline()
    with ThreadPoolExecutor(threads) as pool:
        for entry in pool.map(shop_cache.get, [pk] * threads):
            say(f"{entry.source} {entry.data['name']}")


if __name__ == "__main__":
    django.setup()
    main(*map(int, sys.argv[1:]))
