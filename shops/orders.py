"""Moving an offer's stock: the mutex admits callers one at a time, and the database decides.

The mutex only keeps a crowd off the offer's row lock. Every change to the stock or to an order's
status is made under that row lock, so the stock stays exact if the mutex expires or Redis fails.
The buyers who wait for an offer in one process share a turn, and so one transaction.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import partial
from time import monotonic
from typing import Any

from django.db import DataError, IntegrityError, ProgrammingError, connection, transaction
from django.db.models import Exists, F, Q, QuerySet, Sum
from django.utils import timezone

from shops import history
from shops.batches import Batches
from shops.cache import Unavailable, deferred_invalidation, mutex
from shops.idempotency import KeyReused, bare_key, claim, key_spellings
from shops.models import Offer, Order

WAIT_S = 5
EXPIRY_WAIT_S = 1  # Short, because the other offers' overdue orders wait meanwhile.
CROWDED_S = 0.25  # How long after a shared turn an offer still counts as crowded.
SOLD_OUT = ("sold_out", "Not enough stock is left.")
# After these, nothing was committed. After a broken connection it may have been.
REJECTIONS = (DataError, IntegrityError, ProgrammingError, ValueError)

Status = Order.Status


class Refused(Exception):
    """What was asked cannot be done. `code` tells programs why, and the message people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Purchase:
    """What one buyer asks of an offer."""

    buyer_id: int
    quantity: int
    key: str | None
    price: Decimal | None

    @property
    def spellings(self) -> set[str]:
        """A key is stored as it was sent, with or without quotes, and found under either."""
        return key_spellings(self.key) if self.key else set()


Outcome = Order | Refused | None  # None: the buyer has used that key before.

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
            _check_terms(seen, purchase)
        try:
            if seen and seen.limit_per_buyer is not None:
                held = Order.objects.live().filter(offer=offer_id, buyer=buyer_id)
                _check_limit(seen, purchase, _units(held))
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
def _turn(offer_id: int, wait_s: float) -> Iterator[Callable[[], None]]:
    """A transaction under the offer's mutex, and a function that lets go of the mutex early.

    The next caller does not wait for the invalidation.
    """
    with deferred_invalidation(), ExitStack() as held:
        held.enter_context(mutex(f"offer:{offer_id}", wait_s=wait_s))
        with transaction.atomic():
            yield held.close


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
    with _turn(offer_id, WAIT_S) as admit_the_next:
        offer = _locked_offers().get(pk=offer_id)
        if connection.features.has_select_for_update:
            admit_the_next()  # It alone then waits at the row, and has it the moment we commit.
        outcomes = list(_judge(offer, close_batch()))
        if orders := [each for each in outcomes if isinstance(each, Order)]:
            _add_stock(offer_id, -sum(order.quantity for order in orders))
            # In one order, or two offers' turns could each wait for a key that the other took.
            orders.sort(key=lambda order: (order.buyer_id, order.idempotency_key or ""))
            Order.objects.bulk_create(orders)
    if not (orders and offer.stock):
        _crowded_until.pop(offer_id, None)
    elif len(orders) > 1:
        _note_crowd(offer_id)
    return outcomes


def _judge(offer: Offer, purchases: list[Purchase]) -> Iterator[Outcome]:
    """Each purchase as if it came alone, after those before it. It lowers `offer.stock`."""
    relevant = Q(idempotency_key__in={key for each in purchases for key in each.spellings})
    if offer.limit_per_buyer is not None:
        relevant |= Q(offer=offer.pk, status__in=Order.LIVE)
    earlier = Order.objects.filter(relevant, buyer__in={each.buyer_id for each in purchases})
    used_keys, held = set(), Counter[int]()

    def note(order: Order) -> None:
        used_keys.add((order.buyer_id, order.idempotency_key))
        if order.offer_id == offer.pk and order.status in Order.LIVE:
            held[order.buyer_id] += order.quantity

    for order in earlier:
        note(order)
    for purchase in purchases:
        if any((purchase.buyer_id, key) in used_keys for key in purchase.spellings):
            yield None
            continue
        try:
            _check_terms(offer, purchase)
            _check_limit(offer, purchase, held[purchase.buyer_id])
        except Refused as refusal:
            yield refusal
        else:
            offer.stock -= purchase.quantity
            note(order := _new_order(offer, purchase))
            yield order


def _note_crowd(offer_id: int) -> None:
    now = monotonic()
    for other, until in _crowded_until.copy().items():
        if until <= now:
            _crowded_until.pop(other, None)
    _crowded_until[offer_id] = now + CROWDED_S


def _new_order(offer: Offer, purchase: Purchase) -> Order:
    seconds = offer.pay_within_s
    return Order(
        offer_id=offer.pk,
        buyer_id=purchase.buyer_id,
        title=offer.title,
        shop_id=offer.shop_id,
        quantity=purchase.quantity,
        price=offer.price,
        idempotency_key=purchase.key,
        pay_by=timezone.now() + timedelta(seconds=seconds) if seconds else None,
    )


def _check_terms(offer: Offer, purchase: Purchase) -> None:
    now = timezone.now()
    if offer.starts_at and now < offer.starts_at:
        raise Refused("outside_window", "The sale has not started.")
    if offer.ends_at and now >= offer.ends_at:
        raise Refused("outside_window", "The sale has ended.")
    if offer.stock < purchase.quantity:
        raise Refused(*SOLD_OUT)
    if purchase.price not in (None, offer.price):
        raise Refused("price_changed", f"The price is now {offer.price}.")


def _check_limit(offer: Offer, purchase: Purchase, held: int) -> None:
    if (limit := offer.limit_per_buyer) is not None and held + purchase.quantity > limit:
        raise Refused("over_limit", f"The limit is {limit} for each buyer, and you have {held}.")
