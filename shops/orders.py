"""Moving an offer's stock: the mutex admits callers one at a time, and the database decides.

The mutex only keeps a crowd off the offer's row lock. Every change to the stock or to an order's
status is made under that row lock, so the stock stays exact if the mutex expires or Redis fails.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Exists, F, QuerySet, Sum
from django.utils import timezone

from shops import history
from shops.cache import Unavailable, deferred_invalidation, mutex
from shops.idempotency import KeyReused, bare_key, claim, key_spellings
from shops.models import Offer, Order

WAIT_S = 5
EXPIRY_WAIT_S = 1  # Short, because the other offers' overdue orders wait meanwhile.
SOLD_OUT = ("sold_out", "Not enough stock is left.")

Status = Order.Status


class Refused(Exception):
    """What was asked cannot be done. `code` tells programs why, and the message people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def place_order(
    offer_id: int,
    buyer_id: int,
    quantity: int,
    key: str | None = None,
    price: Decimal | None = None,
) -> tuple[Order, bool]:
    """Return the order, and whether it is new. It is not if the buyer has used `key` before.

    With `price`, it sells at no other price. Raises Refused, KeyReused, Offer.DoesNotExist, or
    Unavailable if the wait was too long.
    """
    # A key is stored as it was sent, with or without quotes, and found under either spelling.
    spellings = key_spellings(key) if key else set()
    earlier = Order.objects.filter(buyer=buyer_id, idempotency_key__in=spellings)

    # A first look turns the crowd away with no lock and no write. It is one snapshot, so a
    # repeat never sees the offer sold out without also seeing its own order.
    seen = Offer.objects.annotate(is_repeat=Exists(earlier)).get(pk=offer_id)
    if not seen.is_repeat:
        _check_terms(seen, quantity, price)
        try:
            _check_limit(seen, buyer_id, quantity)
            with _turn(offer_id, WAIT_S):
                offer = _locked_offers().get(pk=offer_id)
                if not earlier.exists():
                    _check_terms(offer, quantity, price)
                    _check_limit(offer, buyer_id, quantity)
                    return _sell(offer, buyer_id, quantity, key), True
        except (Refused, IntegrityError, Unavailable):
            # A twin of this request may have got there first, and taken the key or the limit.
            if not earlier.exists():
                raise
    first = earlier.filter(idempotency_key=key).first() or earlier.earliest("pk")
    if (first.offer_id, first.quantity) != (offer_id, quantity) or price not in (None, first.price):
        raise KeyReused
    return first, False


def pay_order(order: Order, by: Any = None) -> bool:
    """Mark the order paid, for the user whose id is `by`. False if it already was.

    Raises Refused if it is cancelled or overdue.
    """
    with _turn_of(order):
        # Judged by the clock, so that the answer does not depend on when expiry last ran.
        _return_units(order.offer_id, overdue_orders().filter(pk=order.pk), Status.EXPIRED)
        placed = Order.objects.filter(pk=order.pk, status=Status.PLACED)
        paid = bool(placed.update(status=Status.PAID))
        order.refresh_from_db()
        if paid and by:
            history.record(by, order, "Marked as paid.")
    if order.status != Status.PAID:
        raise Refused(order.status, f"The order is {order.status}, so it cannot be paid.")
    return paid


def cancel_order(order: Order, by: Any = None, *, even_if_paid: bool = False) -> bool:
    """Return the order's units, for the user whose id is `by`. False if they were back already.

    Raises Refused if it is paid.
    """
    if order.status in (Status.CANCELLED, Status.EXPIRED):
        return False
    with _turn_of(order):
        orders = (
            Order.objects.live() if even_if_paid else Order.objects.filter(status=Status.PLACED)
        )
        units = _return_units(order.offer_id, orders.filter(pk=order.pk), Status.CANCELLED)
        order.refresh_from_db()
        if units and by:
            history.record(by, order, f"Cancelled, which returned {units} to the stock.")
    if order.status == Status.PAID:
        raise Refused("paid", "The order is paid, so only the shop's staff can cancel it.")
    return bool(units)


def overdue_orders() -> QuerySet[Order]:
    return Order.objects.filter(status=Status.PLACED, pay_by__lte=timezone.now())


def expire_orders(offer_id: int) -> None:
    """Put the units of this offer's overdue orders back on sale, unless its row is locked."""
    with _turn(offer_id, EXPIRY_WAIT_S):
        if _locked_offers(skip_locked=True).filter(pk=offer_id).first():
            _return_units(offer_id, overdue_orders().filter(offer=offer_id), Status.EXPIRED)


def restock(offer_id: int, user_id: Any, quantity: int, key: str | None = None) -> bool:
    """Add to the stock, or withdraw from it. False if the user has sent this under `key` before.

    Raises Django's ValidationError, KeyReused, Offer.DoesNotExist or Unavailable.
    """
    with _turn(offer_id, WAIT_S):
        offer = _locked_offers().get(pk=offer_id)
        if key:
            _, new = claim(["restock", user_id, bare_key(key)], [offer_id, quantity])
            if not new:
                return False
        offer.check_restock(quantity)
        _add_stock(offer_id, quantity)
        history.record(user_id, offer, history.describe_restock(quantity, offer.stock + quantity))
    return True


@contextmanager
def _turn(offer_id: int, wait_s: float) -> Iterator[None]:
    """A transaction under the offer's mutex. The next caller does not wait for the invalidation."""
    with deferred_invalidation(), mutex(f"offer:{offer_id}", wait_s=wait_s), transaction.atomic():
        yield


@contextmanager
def _turn_of(order: Order) -> Iterator[None]:
    with _turn(order.offer_id, WAIT_S):
        # The offer's row before the order's, as in a sale, so that the two cannot deadlock.
        _locked_offers().get(pk=order.offer_id)
        yield


def _locked_offers(*, skip_locked: bool = False) -> QuerySet[Offer]:
    return Offer.objects.select_for_update(no_key=True, skip_locked=skip_locked)


def _add_stock(offer_id: int, units: int) -> None:
    Offer.objects.filter(pk=offer_id).update(stock=F("stock") + units)


def _return_units(offer_id: int, orders: QuerySet[Order], status: str) -> int:
    """End these live orders of an offer whose row is locked, and return how many units they had."""
    if units := _units(orders):
        orders.update(status=status)
        _add_stock(offer_id, units)
    return units


def _units(orders: QuerySet[Order]) -> int:
    return orders.aggregate(units=Sum("quantity", default=0))["units"]


def _sell(offer: Offer, buyer_id: int, quantity: int, key: str | None) -> Order:
    _add_stock(offer.pk, -quantity)
    seconds = offer.pay_within_s
    return Order.objects.create(
        offer=offer,
        buyer_id=buyer_id,
        title=offer.title,
        shop_id=offer.shop_id,
        quantity=quantity,
        price=offer.price,
        idempotency_key=key,
        pay_by=timezone.now() + timedelta(seconds=seconds) if seconds else None,
    )


def _check_terms(offer: Offer, quantity: int, price: Decimal | None) -> None:
    now = timezone.now()
    if offer.starts_at and now < offer.starts_at:
        raise Refused("outside_window", "The sale has not started.")
    if offer.ends_at and now >= offer.ends_at:
        raise Refused("outside_window", "The sale has ended.")
    if offer.stock < quantity:
        raise Refused(*SOLD_OUT)
    if price not in (None, offer.price):
        raise Refused("price_changed", f"The price is now {offer.price}.")


def _check_limit(offer: Offer, buyer_id: int, quantity: int) -> None:
    if (limit := offer.limit_per_buyer) is not None:
        held = _units(Order.objects.live().filter(offer=offer, buyer=buyer_id))
        if held + quantity > limit:
            raise Refused(
                "over_limit", f"The limit is {limit} for each buyer, and you have {held}."
            )
