"""One process of the soak: threads that read, and threads that write in every way."""

import json
import os
import random
import threading
from pathlib import Path
from time import monotonic, sleep

from django.conf import settings
from django.db import Error, connection, transaction
from django.test import override_settings

from shops.cache.reads.read_set import ReadSet
from shops.cache.sources.wiring import wiring_of
from shops.caches import shop_cache
from shops.models import Category, Shop

from . import sabotage
from .history import Failure, History, Write
from .reading import CATEGORIES, SHOPS, Reader, a_page, keep_reading, note_sources, rows

READERS, WRITERS = 3, 2  # Threads.
MEMORY_BYTES = 400_000  # Room for the rows and lists, and for few of the pages.


def save(row, name, chance):
    row.name = name
    row.save()


def update(row, name, chance):
    type(row).objects.filter(pk=row.pk).update(name=name)


def move(row, name, chance):
    with transaction.atomic():
        row.name = name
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
    if way is move:
        row.category_id = chance.choice(CATEGORIES)
    place = None if way is delete else getattr(row, "category_id", 0)
    record = Write(f"{model._meta.model_name} {pk}", began, place)
    history.add(record)
    way(row, name, chance)
    returned = monotonic()
    reached_redis = wiring_of("default").client.outage.failed_at < began
    promise = "P3" if reached_redis and way is not outside else "P4"
    history.add(record._replace(promise=promise, returned=returned))
    return place


def keep_writing(history, reader, chance, cells, only_outside):
    while True:
        model, pk = chance.choice(cells)
        began, place = monotonic(), None
        try:
            for _ in range(chance.choice([1, 2])):  # A second overtakes the loads after the first.
                place = write(history, model, pk, chance, only_outside.exists())
        except Error as error:
            history.add(Failure(f"write: {error}", began, monotonic()))
            connection.close()
        reader.read(rows, pk)  # At once, which is when a lease is likeliest to be still running.
        if place:
            reader.read(a_page, place, place, 0)
        sleep(chance.random() / 4)


def slow_some_loads(chance):
    """Hold on to an old row for long enough that a write can overtake it."""
    add_statement = ReadSet.add_statement

    def add_slowly(*args):
        add_statement(*args)
        if chance.random() < 0.2:
            sleep(chance.random() / 10)

    ReadSet.add_statement = add_slowly


def crash(error):
    threading.__excepthook__(error)
    os._exit(1)


def main(options):
    directory, process, processes, seed, rest_s, without = json.loads(options)
    directory, parent = Path(directory), os.getppid()
    history = History(directory / "history")
    threading.excepthook = crash
    override_settings(SHOP_CACHE=settings.SHOP_CACHE | {"MEMORY_BYTES": MEMORY_BYTES}).enable()
    note_sources()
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
            job = keep_reading, reader, chance, rest_s
        threading.Thread(target=job[0], args=job[1:], daemon=True).start()
    (directory / f"ready-{os.getpid()}").touch()
    while os.getppid() == parent:
        sleep(0.5)
