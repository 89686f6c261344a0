"""What other processes do in the fault tests. Each prints what it returns."""

import os
import signal
import threading
from time import sleep

from django.conf import settings
from django.db import transaction
from django.test import override_settings
from rest_framework.authtoken.models import Token

from shops.cache.changes.writer import Writer
from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from shops.models import Shop
from tests.factories import ShopFactory, UserFactory
from tests.faults.stage import SHOP_IDS, at_once


def _patient(**options):
    return override_settings(SHOP_CACHE=settings.SHOP_CACHE | {"REDIS_TIMEOUT_S": 30, **options})


def prepare():
    Shop.objects.bulk_create(ShopFactory.build(pk=pk, name="old", category=None) for pk in SHOP_IDS)
    return Token.objects.create(user=UserFactory(is_superuser=True)).key


def warm(pks, options=None):
    with _patient(**options or {}):
        return shop_cache.warm(pks)


def rename(pk):
    return Shop.objects.filter(pk=pk).update(name="new")


def rename_and_die(pk):
    Writer.settle = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    rename(pk)


def rename_and_freeze(pk, atomic):
    settle = Writer.settle
    Writer.settle = lambda *args: signal.raise_signal(signal.SIGSTOP) or settle(*args)
    if not atomic:
        return rename(pk)
    called_back = []
    with transaction.atomic():
        renamed = rename(pk)
        transaction.on_commit(lambda: called_back.append(renamed))
    return called_back[0]


def freeze_while_rebuilding(pk):
    load = Query.rows

    def load_and_freeze(*args):
        rows = load(*args)
        signal.raise_signal(signal.SIGSTOP)
        return rows

    Query.rows = load_and_freeze
    with _patient(DEADLINE_S=60):
        entry = shop_cache.get(pk)
    return f"{entry.data['name']} {entry.source}"


def most_loads_at_once(pk, readers):
    shop_cache.get(pk)
    load, running, peaks = Query.rows, set(), []

    def counted_load(*args):
        running.add(threading.get_ident())
        sleep(0.1)
        peaks.append(len(running))
        running.remove(threading.get_ident())
        return load(*args)

    Query.rows = counted_load
    assert all(entry.body for entry in at_once(shop_cache.get, [pk] * readers))
    return max(peaks)
