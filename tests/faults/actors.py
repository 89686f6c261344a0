"""What other processes do in the fault tests. Each prints what it returns."""

import os
import signal
import threading
from time import sleep

from django.db import Error
from django.test import override_settings
from rest_framework.authtoken.models import Token

from shops.cache.payloads.payload import Payload
from shops.cache.watching.keeper import Keeper
from shops.caches import shop_cache
from shops.models import Shop
from tests.factories import ShopFactory, UserFactory
from tests.faults.stage import SHOP_IDS, at_once


def prepare():
    Shop.objects.bulk_create(ShopFactory.build(pk=pk, name="old", category=None) for pk in SHOP_IDS)
    return Token.objects.create(user=UserFactory(is_superuser=True)).key


def warm(pks, options=None):
    with override_settings(SHOP_CACHE={"REDIS_TIMEOUT_S": 30, **(options or {})}):
        return shop_cache.warm(pks)


def rename(pk):
    return Shop.objects.filter(pk=pk).update(name="new")


def rename_and_die(pk):
    Keeper.settle = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    rename(pk)


def rename_and_freeze(pk):
    settle = Keeper.settle
    Keeper.settle = lambda *args: signal.raise_signal(signal.SIGSTOP) or settle(*args)
    try:
        return rename(pk)
    except Error:
        return "in doubt"


def freeze_while_rebuilding(pk):
    load = Payload.load

    def load_and_freeze(*args):
        bodies = load(*args)
        signal.raise_signal(signal.SIGSTOP)
        return bodies

    Payload.load = load_and_freeze
    with override_settings(SHOP_CACHE={"REDIS_TIMEOUT_S": 30, "DEADLINE_S": 60}):
        entry = shop_cache.get(pk)
    return f"{entry.data['name']} {entry.source}"


def most_loads_at_once(pk, readers):
    shop_cache.get(pk)
    load, running, peaks = Payload.load, set(), []

    def counted_load(*args):
        running.add(threading.get_ident())
        sleep(0.1)
        peaks.append(len(running))
        running.remove(threading.get_ident())
        return load(*args)

    Payload.load = counted_load
    assert all(entry.body for entry in at_once(shop_cache.get, [pk] * readers))
    return max(peaks)
