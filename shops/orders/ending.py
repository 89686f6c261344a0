"""How a placed order ends: it is paid, cancelled or expired."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from shops import history
from shops.models import Order
from shops.orders.stock import add_stock, count_units, locked_offers, turn
from shops.orders.terms import Refused

EXPIRY_WAIT_S = 1  # Short, because the other offers' overdue orders wait meanwhile.

Status = Order.Status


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
    with turn(offer_id, EXPIRY_WAIT_S):
        if locked_offers(skip_locked=True).filter(pk=offer_id).first():
            _return_units(offer_id, overdue_orders().filter(offer=offer_id), Status.EXPIRED)


@contextmanager
def _turn_of(order: Order) -> Iterator[None]:
    with turn(order.offer_id):
        # The offer's row before the order's, as in a sale, so that the two cannot deadlock.
        locked_offers().get(pk=order.offer_id)
        yield


def _return_units(offer_id: int, orders: QuerySet[Order], status: str) -> int:
    """End these live orders of an offer whose row is locked, and return how many units they had."""
    if units := count_units(orders):
        orders.update(status=status)
        add_stock(offer_id, units)
    return units
