"""Jobs that write through the ORM. Each returns the seconds it took."""

from contextlib import nullcontext
from time import perf_counter

from django.db import transaction
from django.db.models import F

from benchmarks.names import WrongAnswer
from shops.models import Shop


def save(pks, *, atomic=False):
    shops = list(Shop.objects.filter(pk__in=pks))
    begun = perf_counter()
    with transaction.atomic() if atomic else nullcontext():
        for shop in shops:
            shop.sold += 1
            shop.save()
    return perf_counter() - begun


def update(first, last):
    """Of a column with no index: the cheapest update, so the one that triggers slow the most."""
    begun = perf_counter()
    count = Shop.objects.filter(pk__range=(first, last)).update(latitude=F("latitude") + 0.001)
    if count != last - first + 1:
        raise WrongAnswer(f"{count} rows were updated.")
    return perf_counter() - begun
