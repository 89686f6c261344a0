"""One process of the soak: threads that read, and threads that write in every way."""

import json
import os
import random
import threading
from collections import Counter
from pathlib import Path
from time import monotonic, sleep

from django.db import Error, connection, transaction

from shops.cache import Unavailable
from shops.cache.payloads.payload import Payload
from shops.cache.runtime import runtimes
from shops.caches import shop_cache
from shops.models import Category, Shop

from . import sabotage
from .history import Failure, History, Read, Tally, Write

SHOPS, CATEGORIES = range(1, 49), range(1, 9)
READERS, WRITERS = 3, 2  # Threads.
TALLY_S = 0.5


class Reader:
    def __init__(self, history, process):
        self._history, self._process = history, process
        self._start_tally()

    def _start_tally(self):
        self._runs, self._ended_runs = {}, []
        self._sources, self._slowest_s = Counter(), 0
        self._due = monotonic() + TALLY_S

    def read(self, pks):
        began = monotonic()
        try:
            entries = shop_cache.get_many(pks) if pks[1:] else [shop_cache.get(pks[0])]
        except Unavailable as error:
            self._history.add(Failure(f"read: {error}", began, monotonic()))
            sleep(0.05)
            return
        ended = monotonic()
        self._slowest_s = max(self._slowest_s, ended - began)
        for pk, entry in zip(pks, entries, strict=True):
            self._sources[entry.source] += 1
            if (run := self._runs.get(pk)) and run[1].body != entry.body:
                self._ended_runs.append(run)
            self._runs[pk] = pk, entry, began, ended
        if ended > self._due:
            runs = [*self._ended_runs, *self._runs.values()]
            tally = Tally(self._process, ended, self._sources, self._slowest_s)
            self._history.add(tally, *(read for run in runs for read in _reads(*run)))
            self._start_tally()


def _reads(pk, entry, *times):
    shop = entry.data
    yield Read(f"shop {pk}", shop and float(shop["name"]), *times, entry.source)
    if shop:
        category, version = shop["category"].split()
        yield Read(f"category {category}", float(version), *times, entry.source)


def keep_reading(reader, chance, burst, rest_s):
    while True:
        hot = chance.sample(SHOPS, 2)
        for pk in chance.choices(hot, k=burst):
            reader.read([pk])
        reader.read(chance.sample(SHOPS, 8))
        sleep(rest_s)


def save(row, name, chance):
    row.name = name
    row.save()


def update(row, name, chance):
    type(row).objects.filter(pk=row.pk).update(name=name)


def move(row, name, chance):
    with transaction.atomic():
        row.name, row.category_id = name, chance.choice(CATEGORIES)
        Shop.objects.bulk_update([row], ["name", "category"])
        sleep(chance.random() / 100)


def delete(row, name, chance):
    row.delete()


def raw_cursor(row, name, chance):
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {row._meta.db_table} SET name = %s WHERE id = %s", [name, row.pk])


def outside(row, name, chance):
    """Straight on the driver, where Django sees it no more than it sees another service."""
    with connection.wrap_database_errors:
        sql = f"UPDATE {row._meta.db_table} SET name = '{name}' WHERE id = {row.pk}"
        connection.connection.execute(sql)


def roll_back(row, name, chance):
    with transaction.atomic():
        update(row, name, chance)
        shop_cache.get(row.pk)
        transaction.set_rollback(True)


def write(history, model, pk, chance, only_outside):
    row = model.objects.filter(pk=pk).first()
    if only_outside:
        way = row and outside
    elif model is Category:
        way = chance.choice([save, update, raw_cursor, outside])
    elif row:
        way = chance.choice([save, update, move, delete, raw_cursor, outside, roll_back])
    else:
        row, way = Shop(pk=pk, category_id=chance.choice(CATEGORIES)), save
    if not way:
        return
    began = monotonic()
    name = f"{pk} {began}" if model is Category else str(began)
    if way is roll_back:  # Unrecorded, so that to see it is a violation.
        return roll_back(row, name, chance)
    record = Write(f"{model._meta.model_name} {pk}", began, way is delete)
    history.add(record)
    way(row, name, chance)
    returned = monotonic()
    reached_redis = runtimes["default"].store.outage.failed_at < began
    promise = "P3" if reached_redis and way is not outside else "P4"
    history.add(record._replace(promise=promise, returned=returned))


def keep_writing(history, reader, chance, cells, only_outside):
    while True:
        model, pk = chance.choice(cells)
        began = monotonic()
        try:
            for _ in range(chance.choice([1, 2])):  # A second overtakes the loads after the first.
                write(history, model, pk, chance, only_outside.exists())
        except Error as error:
            history.add(Failure(f"write: {error}", began, monotonic()))
            connection.close()
        reader.read([pk])  # At once, which is when a lease is likeliest to be still running.
        sleep(chance.random() / 4)


def slow_some_loads(chance):
    """Hold on to an old row for long enough that a write can overtake it."""
    load = Payload.load

    def slow_load(*args):
        bodies = load(*args)
        if chance.random() < 0.2:
            sleep(chance.random() / 10)
        return bodies

    Payload.load = slow_load


def crash(error):
    threading.__excepthook__(error)
    os._exit(1)


def main(options):
    directory, process, processes, seed, pace, without = json.loads(options)
    directory, parent = Path(directory), os.getppid()
    history = History(directory / "history")
    threading.excepthook = crash
    slow_some_loads(random.Random(f"{seed} {process}"))
    if without:
        getattr(sabotage, f"remove_{without}")()
    Category.objects.bulk_create(
        [Category(pk=pk, name=f"{pk} 0") for pk in CATEGORIES], ignore_conflicts=True
    )
    cells = [(Shop, pk) for pk in SHOPS] + [(Category, pk) for pk in CATEGORIES]
    for index in range(WRITERS + READERS):
        reader, chance = Reader(history, process), random.Random(f"{seed} {process} {index}")
        if index < WRITERS:
            own = cells[process * WRITERS + index :: processes * WRITERS]
            job = keep_writing, history, reader, chance, own, directory / "only-outside"
        else:
            job = keep_reading, reader, chance, *pace
        threading.Thread(target=job[0], args=job[1:], daemon=True).start()
    (directory / f"ready-{os.getpid()}").touch()
    while os.getppid() == parent:
        sleep(0.5)
