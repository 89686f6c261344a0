"""The peers, each at its best: it caches rendered bytes and missing ids, and survives Redis."""

import functools
import threading
import time
from contextlib import suppress

from django.conf import settings
from django.core.cache import caches
from django.db import transaction
from django.db.models.signals import post_delete, post_save
from redis import RedisError
from rest_framework.renderers import JSONRenderer

from benchmarks import names
from shops.models import Category, Shop
from shops.serializers import ShopSerializer

LIFETIME_S = settings.PEER_LIFETIME_S
LOCK_S = 10
NAP_S = 0.3

cache = caches["default"]  # Held, because django.core.cache.cache looks it up at each use.


class Kept(threading.local):
    """As in the product: building a serializer's fields costs more than the query."""

    def __init__(self):
        self.serializer = ShopSerializer()


kept = Kept()


def load_many(pks):
    """Each shop's JSON, or b"" if there is no such shop."""
    bodies = dict.fromkeys(pks, b"")
    for shop in Shop.objects.select_related("category").filter(pk__in=pks):
        bodies[shop.pk] = JSONRenderer().render(kept.serializer.to_representation(shop))
    return bodies


def load(pk):
    return load_many([pk])[pk]


def recipe():
    def read(pk):
        while (body := cache.get(pk)) is None:
            if cache.add(f"lock:{pk}", 1, LOCK_S):
                try:
                    if (body := cache.get(pk)) is None:
                        cache.set(pk, body := load(pk), LIFETIME_S)
                    return body
                finally:
                    cache.delete(f"lock:{pk}")
            time.sleep(NAP_S)
        return body

    invalidate_with(cache.delete)
    return read


def get_or_set():
    invalidate_with(cache.delete)
    return lambda pk: cache.get_or_set(pk, lambda: load(pk), LIFETIME_S)


def cacheops():
    from cacheops import cached_as

    @functools.cache  # Analysing the queryset costs several times as much as a hit.
    def reader(pk):
        depends_on = Shop.objects.filter(pk=pk), Category
        return cached_as(*depends_on, lock=True, keep_fresh=True)(load)

    return lambda pk: reader(pk)(pk)


def dogpile():
    from dogpile.cache import make_region

    region = make_region().configure(
        "dogpile.cache.redis",
        expiration_time=LIFETIME_S,
        arguments={
            "url": settings.PEER_REDIS_URL,
            "redis_expiration_time": 2 * LIFETIME_S,
            "distributed_lock": True,
            "thread_local_lock": False,
            "lock_timeout": LOCK_S,
            "lock_sleep": 0.01,  # A tenth of its default, which wakes waiters sooner.
        },
    )
    invalidate_with(lambda pk: region.delete(str(pk)))
    return lambda pk: region.get_or_create(str(pk), lambda: load(pk))


def invalidate_with(delete):
    def forget(pk):
        with suppress(RedisError):
            delete(pk)

    def changed(instance, **_):
        transaction.on_commit(functools.partial(forget, instance.pk))

    for signal in (post_save, post_delete):
        signal.connect(changed, Shop, weak=False)


BUILDERS = {
    names.RECIPE: recipe,
    names.GET_OR_SET: get_or_set,
    names.CACHEOPS: cacheops,
    names.DOGPILE: dogpile,
}
read = BUILDERS.get(settings.CONTENDER, lambda: load)()


def get(pk):
    try:
        return read(pk)
    except RedisError:
        return load(pk)


def get_many(pks):
    found = cache.get_many(pks)
    if cold := [pk for pk in pks if pk not in found]:
        loaded = load_many(cold)
        cache.set_many(loaded, LIFETIME_S)
        found |= loaded
    return [found[pk] for pk in pks]
