"""The soak's reads: rows, lists, and a function that nests both."""

import threading
from collections import Counter
from time import monotonic, sleep

from django.db import Error, connection

from shops.cache import Unavailable, cached
from shops.cache.sources.declaration import Declaration
from shops.caches import shop_cache
from shops.models import Shop

from .history import Failure, Listing, Read, Tally

SHOPS, CATEGORIES = range(1, 49), range(1, 9)
TALLY_S = 0.5

_last = threading.local()


@cached
def shops_in(category):
    return list(Shop.objects.filter(category=category).order_by("pk").values_list("pk", "name"))


@cached
def page(category, pk, visitor):
    """There are more pages than memory holds, so most are put together from nested entries."""
    return shops_in(category), shop_cache.get(pk).data


def note_sources():
    """A @cached function does not tell its caller where the answer came from."""
    read = Declaration.read

    def noted_read(*args, **options):
        entries = read(*args, **options)
        _last.source = next(iter(entries.values())).source  # The outermost returns last.
        return entries

    Declaration.read = noted_read


def rows(*pks):
    entries = shop_cache.get_many(pks) if pks[1:] else [shop_cache.get(pks[0])]
    seen = [fact for pk, each in zip(pks, entries, strict=True) for fact in _row(pk, each.data)]
    return seen, [entry.source for entry in entries]


def a_list(category):
    _last.source = "memory"
    return [_list(category, shops_in(category))], [_last.source]


def a_page(category, pk, visitor):
    _last.source = "memory"
    listed, shop = page(category, pk, visitor)
    return [_list(category, listed), *_row(pk, shop)], [_last.source]


def _row(pk, shop):
    yield Read, f"shop {pk}", shop and float(shop["name"])
    if shop:
        category, version = shop["category"].split()
        yield Read, f"category {category}", float(version)


def _list(category, shops):
    return Listing, category, {f"shop {pk}": float(name) for pk, name in shops}


class Reader:
    """Records what one thread saw."""

    def __init__(self, history, process):
        self._history, self._process = history, process
        self._start_tally()

    def _start_tally(self):
        self._runs, self._ended_runs = {}, []
        self._sources, self._kinds, self._slowest_s = Counter(), Counter(), 0
        self._due = monotonic() + TALLY_S

    def read(self, kind, *args):
        began = monotonic()
        try:
            seen, sources = kind(*args)
        except (Unavailable, Error) as error:
            self._history.add(Failure(f"read: {error}", began, monotonic()))
            connection.close()  # As the end of a request would.
            sleep(0.05)
            return
        ended = monotonic()
        self._slowest_s = max(self._slowest_s, ended - began)
        self._sources.update(sources)
        self._kinds[kind.__name__] += len(sources)
        for record, subject, value in seen:
            if (run := self._runs.get(subject)) and run[1] != value:
                self._ended_runs.append(run)
            self._runs[subject] = record(subject, value, began, ended, f"{kind.__name__}{args}")
        if ended > self._due:
            tally = Tally(self._process, ended, self._sources, self._kinds, self._slowest_s)
            self._history.add(tally, *self._ended_runs, *self._runs.values())
            self._start_tally()


def keep_reading(reader, chance, rest_s):
    while True:
        category, pk = chance.choice(CATEGORIES), chance.choice(SHOPS)
        reader.read(rows, pk)
        reader.read(rows, *chance.sample(SHOPS, 3))
        reader.read(a_list, category)
        reader.read(a_page, category, category, 0)  # These few stay in memory.
        for _ in range(2):
            reader.read(a_page, category, pk, chance.randrange(4))
        sleep(rest_s)
