"""Who may buy what. Nothing here locks or saves a row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property

from django.db.models import Q
from django.utils import timezone

from shops.idempotency import key_spellings
from shops.models import Offer, Order

SOLD_OUT = ("sold_out", "Not enough stock is left.")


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

    @cached_property
    def spellings(self) -> set[str]:
        """A key is stored as it was sent, with or without quotes, and found under either."""
        return key_spellings(self.key) if self.key else set()


Outcome = Order | Refused | None  # None: the buyer has used that key before.


def judge(offer: Offer, purchases: list[Purchase]) -> Iterator[Outcome]:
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
            check_terms(offer, purchase)
            check_limit(offer, purchase, held[purchase.buyer_id])
        except Refused as refusal:
            yield refusal
        else:
            offer.stock -= purchase.quantity
            note(order := _new_order(offer, purchase))
            yield order


def check_terms(offer: Offer, purchase: Purchase) -> None:
    now = timezone.now()
    if offer.starts_at and now < offer.starts_at:
        raise Refused("outside_window", "The sale has not started.")
    if offer.ends_at and now >= offer.ends_at:
        raise Refused("outside_window", "The sale has ended.")
    if offer.stock < purchase.quantity:
        raise Refused(*SOLD_OUT)
    if purchase.price not in (None, offer.price):
        raise Refused("price_changed", f"The price is now {offer.price}.")


def check_limit(offer: Offer, purchase: Purchase, held: int) -> None:
    if (limit := offer.limit_per_buyer) is not None and held + purchase.quantity > limit:
        raise Refused("over_limit", f"The limit is {limit} for each buyer, and you have {held}.")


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
