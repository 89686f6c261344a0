"""Jobs that read through the contender's cache, with no HTTP."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from time import monotonic, perf_counter, sleep
from unittest.mock import patch

from django.conf import settings

from benchmarks.names import OURS, WrongAnswer, opening
from benchmarks.site import queries
from shops.serializers import ShopSerializer

if settings.CONTENDER == OURS:
    from shops.caches import shop_cache

    get = shop_cache.get
else:
    from benchmarks.site.peers import get


def checked(pk, answer, source=None):
    body = getattr(answer, "body", answer)
    if not body.startswith(opening(pk)):
        raise WrongAnswer(f"Shop {pk} was {body!r}.")
    if source and getattr(answer, "source", source) != source:
        raise WrongAnswer(f"Shop {pk} came from {answer.source}, not {source}.")
    return body


def read(pk):
    return checked(pk, get(pk))


def fill_redis(pks):
    """Leaves process memory as it is."""
    if settings.CONTENDER == OURS:
        shop_cache.warm(pks)
    else:
        for pk in pks:
            read(pk)


def mean_s(pks, source=None, pause_s=0):
    """The mean, which unlike the median includes the polls that only some hits pay for."""
    times = []
    for pk in pks:
        if pause_s:
            sleep(pause_s)
        begun = perf_counter()
        answer = get(pk)
        times.append(perf_counter() - begun)
        checked(pk, answer, source)
    return fmean(times)


def crowd(pk, readers, at, load_s):
    """All read at the time `at`. Return when each load ended, and when each reader did."""
    load_ends, all_done = [], threading.Barrier(readers)

    def slow_load():
        sleep(load_s)
        load_ends.append(monotonic())

    def reader(_):
        sleep(max(0, at - monotonic()))
        try:
            read(pk)
            return monotonic()
        finally:
            all_done.wait()

    with patch.object(queries, "after_load", [slow_load]):
        return load_ends, list(crowd_threads.map(reader, range(readers)))


crowd_threads = ThreadPoolExecutor(64)  # Kept, with their connections, as a server's are.


def read_held(pk, flag):
    """A read whose load makes the file `flag`, and goes on only once that is removed."""

    def hold():
        queries.after_load.clear()
        Path(flag).touch()
        while Path(flag).exists():
            sleep(0.01)

    queries.after_load.append(hold)
    return read(pk)


def drop_field(name):
    """Before the first read, this makes the process another version of the code."""
    global get
    ShopSerializer.Meta.fields.remove(name)
    if settings.CONTENDER == OURS:  # A declaration reads its serializer at start-up.
        get = type(shop_cache)(ShopSerializer).get


def counting_s(pks):
    """What counting adds to each of these hits: noting it, and the adding up that follows."""
    entries = [get(pk) for pk in pks]
    counters = type(shop_cache.reader().runtime.counters)()
    begun = perf_counter()
    for entry in entries:
        counters.reads.append(entry)
    counters.take()
    return (perf_counter() - begun) / len(entries)
