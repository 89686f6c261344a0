"""Other ways to sell stock, each called by the product's own view in place of `place_order`."""

import time
from contextlib import contextmanager, nullcontext

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import F

from benchmarks import names
from benchmarks.site.peers import LOCK_S, NAP_S, cache
from shops.models import Offer, Order
from shops.orders import SOLD_OUT, KeyReused, Refused


def place_order(offer_id, buyer_id, quantity, key):
    """With the product's idempotency and, but for the plain recipe, a first look with no lock."""
    order = Order(offer_id=offer_id, buyer_id=buyer_id, quantity=quantity, idempotency_key=key)
    try:
        with napping_lock(order) if settings.CONTENDER == names.RECIPE else nullcontext():
            offer = Offer.objects.get(pk=offer_id)
            if offer.stock < quantity:
                raise Refused(*SOLD_OUT)
            order.price = offer.price
            SELLERS.get(settings.CONTENDER, conditional_update)(order)
        return order, True
    except (Refused, IntegrityError):
        first = key and Order.objects.filter(buyer=buyer_id, idempotency_key=key).first()
        if not first:
            raise
        if (first.offer_id, first.quantity) != (offer_id, quantity):
            raise KeyReused from None
        return first, False


@transaction.atomic
def conditional_update(order):
    order.save()  # First, so that the offer's row is locked for as short a time as can be.
    enough = Offer.objects.filter(pk=order.offer_id, stock__gte=order.quantity)
    if not enough.update(stock=F("stock") - order.quantity):
        raise Refused(*SOLD_OUT)


@transaction.atomic
def select_for_update(order):
    order.save()
    offer = Offer.objects.select_for_update(no_key=True).get(pk=order.offer_id)
    if offer.stock < order.quantity:
        raise Refused(*SOLD_OUT)
    offer.stock -= order.quantity
    offer.save(update_fields=["stock"])


@contextmanager
def napping_lock(order):
    lock = f"lock:offer:{order.offer_id}"
    while not cache.add(lock, 1, LOCK_S):
        time.sleep(NAP_S)
    try:
        yield
    finally:
        cache.delete(lock)


def looking_recipe(order):
    with napping_lock(order):
        conditional_update(order)


SELLERS = {names.LOOKING_RECIPE: looking_recipe, names.ROW_LOCK: select_for_update}
