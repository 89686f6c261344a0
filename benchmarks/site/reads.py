"""Jobs that read a shop through the contender's cache, with no HTTP."""

import threading
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

from django.conf import settings
from django.db import connection

from benchmarks.names import OURS, WrongAnswer, opening

if settings.CONTENDER == OURS:
    from shops.caches import shop_cache

    def get(pk):
        return shop_cache.get(pk).body
else:
    from benchmarks.site.peers import get

threads = ThreadPoolExecutor(64)  # Kept, with their connections, as a server's are.
_polling, _stop = [], threading.Event()


def read(pk):
    if not (body := get(pk)).startswith(opening(pk)):
        raise WrongAnswer(f"Shop {pk} was {body!r}.")


def start_polling(pk):
    """Read this shop every millisecond, until `stop_polling`."""

    def poll():
        while not _stop.wait(0.001):
            read(pk)

    read(pk)
    _stop.clear()
    _polling.append(threads.submit(poll))


def stop_polling():
    _stop.set()
    _polling.pop().result()


def crowd(pk, readers, at, load_s):
    """All read at the time `at`. Return when each load ended, and when each reader did."""
    load_ends, all_done = [], threading.Barrier(readers)

    def slowly(execute, sql, *args):
        result = execute(sql, *args)
        if sql.startswith('SELECT "shops_shop"'):
            sleep(load_s)
            load_ends.append(monotonic())
        return result

    def reader(_):
        try:
            connection.ensure_connection()
            sleep(max(0, at - monotonic()))
            with connection.execute_wrapper(slowly):
                read(pk)
            return monotonic()
        finally:
            all_done.wait()

    return load_ends, list(threads.map(reader, range(readers)))
