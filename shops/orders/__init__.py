"""Moving an offer's stock: the mutex admits callers one at a time, and the database decides."""

from shops.orders.buying import place_order
from shops.orders.ending import cancel_order, expire_orders, overdue_orders, pay_order
from shops.orders.stock import restock
from shops.orders.terms import Refused

__all__ = [
    "Refused",
    "cancel_order",
    "expire_orders",
    "overdue_orders",
    "pay_order",
    "place_order",
    "restock",
]
