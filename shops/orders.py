"""Selling an offer's stock: the mutex admits buyers one at a time, and the database decides.

The mutex only keeps a crowd off the offer's row lock. If it expires or Redis fails, the
conditional UPDATE, in one transaction with the order, still keeps the stock exact.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F, Sum
from django.utils import timezone

from shops.cache import Unavailable, deferred_invalidation, mutex
from shops.models import Offer, Order

WAIT_S = 5
SOLD_OUT = ("sold_out", "Not enough stock is left.")

# Plain SQL: through the ORM each is two round trips, and most of what a buyer costs.
LOOK = """
    SELECT id, stock, starts_at, ends_at, limit_per_buyer, EXISTS (
        SELECT 1 FROM shops_order WHERE buyer_id = %s AND idempotency_key = %s
    ) AS is_repeat
    FROM shops_offer WHERE id = %s
"""
DEDUCT = "UPDATE shops_offer SET stock = stock - %s WHERE id = %s AND stock >= %s RETURNING *"


class Refused(Exception):
    """The order cannot be placed. `code` tells programs why, and the message people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class KeyReused(Exception):
    """The buyer has used this idempotency key for a different order."""


def place_order(
    offer_id: int, buyer_id: int, quantity: int, key: str | None = None
) -> tuple[Order, bool]:
    """Return the order, and whether it is new. It is not if the buyer has used `key` before.

    Raises Refused, KeyReused, Offer.DoesNotExist, or Unavailable if the wait was too long.
    """
    # A first look turns the crowd away with no lock and no write. It is one snapshot, so a
    # repeat never sees the offer sold out without also seeing its own order.
    offer = _fetch_offer(LOOK, buyer_id, key, offer_id)
    if offer is None:
        raise Offer.DoesNotExist
    if not offer.is_repeat:
        _check_window(offer)
        if offer.stock < quantity:
            raise Refused(*SOLD_OUT)
        try:
            _check_limit(offer, buyer_id, quantity)
            return _sell(offer_id, buyer_id, quantity, key), True
        except (Refused, IntegrityError, Unavailable):
            # A twin of this request may have got there first, and taken the key or the last unit.
            if not (key and Order.objects.filter(buyer=buyer_id, idempotency_key=key).exists()):
                raise
    first = Order.objects.get(buyer=buyer_id, idempotency_key=key)
    if (first.offer_id, first.quantity) != (offer_id, quantity):
        raise KeyReused
    return first, False


def cancel_order(order: Order) -> bool:
    """Return the order's units to its offer. False if it was already cancelled."""
    if order.status == Order.Status.CANCELLED:
        return False
    with _turn(order.offer_id):
        # The offer's row before the order's, as in place_order, so the two cannot deadlock.
        Offer.objects.filter(pk=order.offer_id).update(stock=F("stock") + order.quantity)
        live = Order.objects.filter(pk=order.pk, status=Order.Status.PLACED)
        cancelled = bool(live.update(status=Order.Status.CANCELLED))
        if not cancelled:
            transaction.set_rollback(True)
    order.status = Order.Status.CANCELLED
    return cancelled


def _sell(offer_id: int, buyer_id: int, quantity: int, key: str | None) -> Order:
    with _turn(offer_id):
        offer = _fetch_offer(DEDUCT, quantity, offer_id, quantity)
        if offer is None:
            raise Refused(*SOLD_OUT)
        # Again, now that the row is locked: a refusal here rolls the deduction back.
        _check_window(offer)
        _check_limit(offer, buyer_id, quantity)
        return Order.objects.create(
            offer=offer,
            buyer_id=buyer_id,
            quantity=quantity,
            price=offer.price,
            idempotency_key=key,
        )


@contextmanager
def _turn(offer_id: int) -> Iterator[None]:
    """A transaction under the offer's mutex. The next buyer does not wait for the invalidation."""
    with deferred_invalidation(), mutex(f"offer:{offer_id}", wait_s=WAIT_S), transaction.atomic():
        yield


def _fetch_offer(sql: str, *params: Any) -> Any:
    return next(iter(Offer.objects.raw(sql, params)), None)


def _check_window(offer: Offer) -> None:
    now = timezone.now()
    if offer.starts_at and now < offer.starts_at:
        raise Refused("outside_window", "The sale has not started.")
    if offer.ends_at and now >= offer.ends_at:
        raise Refused("outside_window", "The sale has ended.")


def _check_limit(offer: Offer, buyer_id: int, quantity: int) -> None:
    if offer.limit_per_buyer is None:
        return
    live = offer.orders.filter(buyer=buyer_id, status=Order.Status.PLACED)
    held = live.aggregate(units=Sum("quantity", default=0))["units"]
    if held + quantity > offer.limit_per_buyer:
        limit = offer.limit_per_buyer
        raise Refused("over_limit", f"The limit is {limit} for each buyer, and you have {held}.")
