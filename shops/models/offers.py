"""What shops sell, and what was bought."""

from decimal import Decimal
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import F, OuterRef, Q, Subquery

from shops.models.shops import MAX_COUNT, Shop
from shops.validators import between


class Offer(models.Model):
    shop = models.ForeignKey(Shop, models.CASCADE, related_name="offers")
    title = models.CharField(max_length=200)
    price = models.DecimalField(
        max_digits=10, decimal_places=2, validators=[MinValueValidator(Decimal(0))]
    )
    stock = models.PositiveIntegerField(validators=between(0, MAX_COUNT), help_text="Units left.")
    starts_at = models.DateTimeField(null=True, blank=True, help_text="Empty: on sale at once.")
    ends_at = models.DateTimeField(null=True, blank=True, help_text="Empty: never ends.")
    limit_per_buyer = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=between(1, MAX_COUNT),
        help_text="Units over all of one buyer's orders. Empty: no limit.",
    )
    pay_within_s = models.PositiveIntegerField(
        "seconds to pay",
        null=True,
        blank=True,
        validators=between(1, MAX_COUNT),
        help_text="An order left unpaid for this long expires. Empty: orders never expire.",
    )

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(stock__gte=0), name="offer_never_oversold"),
            models.CheckConstraint(
                condition=Q(ends_at__gt=F("starts_at")),
                name="offer_ends_after_it_starts",
                violation_error_message="The sale must end after it starts.",
            ),
        ]

    def __str__(self) -> str:
        return self.title

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            Order.objects.filter(offer=self).record_what_was_sold()
        super().save(*args, **kwargs)

    def check_restock(self, quantity: int) -> None:
        """Raise ValidationError unless `quantity`, which may be negative, can join the stock."""
        if not 0 <= self.stock + quantity <= MAX_COUNT:
            raise ValidationError(
                f"The stock is now {self.stock}, and must stay between 0 and {MAX_COUNT:,}."
            )


class OrderQuerySet(models.QuerySet["Order"]):
    def live(self) -> "OrderQuerySet":
        """The orders that hold units."""
        return self.filter(status__in=Order.LIVE)

    def record_what_was_sold(self) -> None:
        """Give a title and shop to orders that lack them, as those placed by 0.1.0 do."""
        incomplete = self.filter(shop=None)
        if incomplete.exists():  # Or each call would count as a write.
            offer = Offer.objects.filter(pk=OuterRef("offer"))
            incomplete.update(
                title=Subquery(offer.values("title")), shop=Subquery(offer.values("shop"))
            )


class Order(models.Model):
    class Status(models.TextChoices):
        PLACED = "placed"
        PAID = "paid"
        CANCELLED = "cancelled"
        EXPIRED = "expired"

    LIVE = (Status.PLACED, Status.PAID)

    offer = models.ForeignKey(Offer, models.PROTECT, related_name="orders", db_index=False)
    buyer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="orders")
    # The title, shop and price are the offer's at the time of the sale.
    title = models.CharField(max_length=200, db_default="")
    # With a constraint, a buyer would lock the offer and then its shop, and so deadlock with a
    # deletion of the shop, which locks them the other way round.
    shop = models.ForeignKey(
        Shop, models.PROTECT, null=True, related_name="orders", db_constraint=False
    )
    quantity = models.PositiveIntegerField()
    price = models.DecimalField(max_digits=10, decimal_places=2, help_text="Paid for each unit.")
    status = models.CharField(max_length=10, choices=Status, default=Status.PLACED)
    # Null, not "", so that orders without a key never clash in the unique constraint.
    idempotency_key = models.CharField(max_length=255, null=True, blank=True)  # noqa: DJ001
    created_at = models.DateTimeField(auto_now_add=True)
    pay_by = models.DateTimeField(
        null=True, blank=True, help_text="When the order expires, unless it has been paid."
    )

    objects = OrderQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["offer", "buyer"], name="order_by_offer_and_buyer"),
            models.Index(
                fields=["pay_by"],
                condition=Q(status="placed", pay_by__isnull=False),
                name="order_awaiting_payment",
            ),
        ]
        constraints = [
            models.CheckConstraint(condition=Q(quantity__gte=1), name="order_has_units"),
            models.UniqueConstraint(
                fields=["buyer", "idempotency_key"], name="order_key_unique_per_buyer"
            ),
        ]

    def __str__(self) -> str:
        return f"Order {self.pk}"

    @property
    def total(self) -> Decimal:
        return self.price * self.quantity

    @property
    def as_sold(self) -> "Order | Offer":
        """Where to read the title and shop: here, or on the offer until they are recorded."""
        return self if self.shop_id else self.offer
