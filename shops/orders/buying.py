"""Placing orders. The buyers who wait for an offer in one process share one transaction."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from time import monotonic

from django.db import DataError, IntegrityError, ProgrammingError, connection
from django.db.models import Exists, QuerySet

from shops.batches import Batches
from shops.cache import Unavailable
from shops.idempotency import KeyReused
from shops.models import Offer, Order
from shops.orders.stock import add_stock, count_units, locked_offers, turn
from shops.orders.terms import Outcome, Purchase, Refused, check_limit, check_terms, judge

CROWDED_S = 0.25  # How long after a shared turn an offer still counts as crowded.
# After these, nothing was committed. After a broken connection it may have been.
REJECTIONS = (DataError, IntegrityError, ProgrammingError, ValueError)

_batches = Batches[Purchase, Outcome]()
_crowded_until: dict[int, float] = {}  # By offer. Only a hint: no answer depends on it.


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
    purchase = Purchase(buyer_id, quantity, key, price)

    def earlier() -> QuerySet[Order]:
        return Order.objects.filter(buyer=buyer_id, idempotency_key__in=purchase.spellings)

    # A first look turns buyers away with no lock and no write. It is one snapshot, so a repeat
    # never sees the offer sold out without also seeing its own order. While a crowd is buying,
    # nearly everyone would pass it, so they go straight to the turn.
    seen = None
    if monotonic() >= _crowded_until.get(offer_id, 0):
        seen = Offer.objects.annotate(is_repeat=Exists(earlier())).get(pk=offer_id)
    if not (seen and seen.is_repeat):
        if seen:
            check_terms(seen, purchase)
        try:
            if seen and seen.limit_per_buyer is not None:
                held = Order.objects.live().filter(offer=offer_id, buyer=buyer_id)
                check_limit(seen, purchase, count_units(held))
            if isinstance(outcome := _buy(offer_id, purchase), Refused):
                raise outcome
            if outcome:
                return outcome, True
        except (Refused, IntegrityError, Unavailable):
            # A twin of this request may have got there first, and taken the key or the limit.
            if not earlier().exists():
                raise
    first = earlier().filter(idempotency_key=key).first() or earlier().earliest("pk")
    if (first.offer_id, first.quantity) != (offer_id, quantity) or price not in (None, first.price):
        raise KeyReused
    return first, False


def _buy(offer_id: int, purchase: Purchase) -> Outcome:
    """In a turn shared with this process's other buyers, if it can be, and otherwise alone."""
    # A caller's own transaction may yet be rolled back, so it must hold nobody else's order.
    if not connection.in_atomic_block:
        # One rejected order undoes them all. Each then tries alone, so only that one fails.
        with suppress(*REJECTIONS):
            return _batches.join(offer_id, purchase, partial(_sell, offer_id))
    return _sell(offer_id, lambda: [purchase])[0]


def _sell(offer_id: int, close_batch: Callable[[], list[Purchase]]) -> list[Outcome]:
    """Take one turn for all who are waiting by the time that the offer's row is locked."""
    connection.ensure_connection()  # Before the turn, which others wait for.
    with turn(offer_id) as admit_the_next:
        offer = locked_offers().get(pk=offer_id)
        if connection.features.has_select_for_update:
            admit_the_next()  # It alone then waits at the row, and has it the moment we commit.
        outcomes = list(judge(offer, close_batch()))
        if orders := [each for each in outcomes if isinstance(each, Order)]:
            add_stock(offer_id, -sum(order.quantity for order in orders))
            # In one order, or two offers' turns could each wait for a key that the other took.
            orders.sort(key=lambda order: (order.buyer_id, order.idempotency_key or ""))
            Order.objects.bulk_create(orders)
    if not (orders and offer.stock):
        _crowded_until.pop(offer_id, None)
    elif len(orders) > 1:
        _note_crowd(offer_id)
    return outcomes


def _note_crowd(offer_id: int) -> None:
    now = monotonic()
    for other, until in _crowded_until.copy().items():
        if until <= now:
            _crowded_until.pop(other, None)
    _crowded_until[offer_id] = now + CROWDED_S
