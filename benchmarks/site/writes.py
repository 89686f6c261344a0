"""Jobs that write through the ORM, and return the milliseconds that it took."""

from statistics import median
from time import perf_counter, sleep

from django.db import transaction

from benchmarks.site import reads
from shops.models import Shop


def lone_save(pks):
    """The median, over rows that are cached."""
    for pk in pks:
        reads.read(pk)
    sleep(0.02)  # Past the lease of those reads.
    return median(_ms(_save, [shop]) for shop in list(Shop.objects.filter(pk__in=pks)))


def saves_in_a_transaction(pks):
    return _ms(transaction.atomic(_save), list(Shop.objects.filter(pk__in=pks)))


def _save(shops):
    for shop in shops:
        shop.sold += 1
        shop.save()


def _ms(function, *args):
    begun = perf_counter()
    function(*args)
    return (perf_counter() - begun) * 1000
