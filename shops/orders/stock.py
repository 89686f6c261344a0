"""Taking turns at an offer's stock.

The mutex only keeps a crowd off the offer's row lock. Every change to the stock or to an order's
status is made under that row lock, so the stock stays exact if the mutex expires or Redis fails.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet, Sum

from shops import history
from shops.cache import deferred_invalidation, mutex
from shops.idempotency import bare_key, claim
from shops.models import Offer, Order

WAIT_S = 5


def restock(offer_id: int, user_id: Any, quantity: int, key: str | None = None) -> bool:
    """Add to the stock, or withdraw from it. False if the user has sent this under `key` before.

    Raises Django's ValidationError, KeyReused, Offer.DoesNotExist or Unavailable.
    """
    with turn(offer_id):
        offer = locked_offers().get(pk=offer_id)
        if key:
            _, new = claim(["restock", user_id, bare_key(key)], [offer_id, quantity])
            if not new:
                return False
        offer.check_restock(quantity)
        add_stock(offer_id, quantity)
        history.record(user_id, offer, history.describe_restock(quantity, offer.stock + quantity))
    return True


@contextmanager
def turn(offer_id: int, wait_s: float | None = None) -> Iterator[Callable[[], None]]:
    """A transaction under the offer's mutex, and a function that lets go of the mutex early.

    The next caller does not wait for the invalidation.
    """
    with deferred_invalidation(), ExitStack() as held:
        held.enter_context(mutex(f"offer:{offer_id}", wait_s=wait_s or WAIT_S))
        with transaction.atomic():
            yield held.close


def locked_offers(*, skip_locked: bool = False) -> QuerySet[Offer]:
    return Offer.objects.select_for_update(no_key=True, skip_locked=skip_locked)


def add_stock(offer_id: int, units: int) -> None:
    Offer.objects.filter(pk=offer_id).update(stock=F("stock") + units)


def count_units(orders: QuerySet[Order]) -> int:
    return orders.aggregate(units=Sum("quantity", default=0))["units"]
