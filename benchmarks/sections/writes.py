"""What a writer pays for the cache."""

from itertools import count

from benchmarks import client
from benchmarks.names import CACHALOT, CACHEOPS, NO_CACHE, OURS
from benchmarks.report import Figure

EVERYONE = [OURS, CACHEOPS, CACHALOT, NO_CACHE]
POLLED = 1


def run(lab):
    few, many = range(2, 2 + lab.scaled(40)), range(2, 2 + lab.scaled(200))
    readers, sold = {name: lab[name].new_process() for name in EVERYONE}, count()

    def quiet(name):
        return lab[name].job("writes.lone_save", few)

    def polled(name):
        readers[name]("reads.start_polling", POLLED)
        try:
            return quiet(name)
        finally:
            readers[name]("reads.stop_polling")

    def patch(name):
        return client.median_ms(lab[name].site, [client.patch(pk, next(sold)) for pk in few])

    def together(name):
        return lab[name].job("writes.saves_in_a_transaction", many)

    for label, measure in {
        "A lone `save()`, quiet site": quiet,
        "A lone `save()` while a reader polls": polled,
        "A PATCH": patch,
        f"{len(many)} saves in one transaction": together,
    }.items():
        yield Figure(f"{label}, ms", lab.in_turns(EVERYONE, measure), [[NO_CACHE]])
    for process in readers.values():
        process.close()
