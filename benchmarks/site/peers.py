"""One shop's JSON, as a peer loads, caches and invalidates it."""

import threading
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_save
from rest_framework.renderers import JSONRenderer

from benchmarks import names
from benchmarks.site.caching import cached_function
from shops.models import Category, Shop
from shops.serializers import ShopSerializer


class Kept(threading.local):
    """As in the product: building a serializer's fields costs more than the query."""

    def __init__(self):
        self.serializer = ShopSerializer()


kept = Kept()


def load(pk):
    shop = Shop.objects.select_related("category").get(pk=pk)
    return JSONRenderer().render(kept.serializer.to_representation(shop))


def rows_of_shop(pk, _category=None):
    return Shop.objects.filter(pk=pk), Category


get = cached_function(rows_of_shop)(load)


def forget(instance, **_):
    transaction.on_commit(partial(get.invalidate, instance.pk))


if settings.CONTENDER in (names.RECIPE, names.DOGPILE):
    post_save.connect(forget, Shop)
