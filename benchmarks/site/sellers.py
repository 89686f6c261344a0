"""Selling with the database alone, called by the product's own view in place of `place_order`."""

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import F

from benchmarks import names
from shops.idempotency import KeyReused
from shops.models import Offer, Order
from shops.orders.terms import SOLD_OUT, Refused


def place_order(offer_id, buyer_id, quantity, key):
    """With the product's idempotency, and a first look that takes no lock."""
    sell = select_for_update if settings.CONTENDER == names.ROW_LOCK else conditional_update
    try:
        offer = Offer.objects.get(pk=offer_id)
        if offer.stock < quantity:
            raise Refused(*SOLD_OUT)
        with transaction.atomic():
            # First, so that the offer's row is locked for as short a time as can be.
            order = Order.objects.create(
                offer=offer,
                buyer_id=buyer_id,
                title=offer.title,
                shop_id=offer.shop_id,
                quantity=quantity,
                price=offer.price,
                idempotency_key=key,
            )
            sell(offer_id, quantity)
        return order, True
    except (Refused, IntegrityError):
        first = key and Order.objects.filter(buyer=buyer_id, idempotency_key=key).first()
        if not first:
            raise
        if (first.offer_id, first.quantity) != (offer_id, quantity):
            raise KeyReused from None
        return first, False


def conditional_update(offer_id, quantity):
    enough = Offer.objects.filter(pk=offer_id, stock__gte=quantity)
    if not enough.update(stock=F("stock") - quantity):
        raise Refused(*SOLD_OUT)


def select_for_update(offer_id, quantity):
    offer = Offer.objects.select_for_update(no_key=True).get(pk=offer_id)
    if offer.stock < quantity:
        raise Refused(*SOLD_OUT)
    offer.stock -= quantity
    offer.save(update_fields=["stock"])
