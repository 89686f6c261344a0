"""What shops sell, and what was bought."""

from decimal import Decimal

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import F, Q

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


class Order(models.Model):
    class Status(models.TextChoices):
        PLACED = "placed"
        CANCELLED = "cancelled"

    offer = models.ForeignKey(Offer, models.PROTECT, related_name="orders", db_index=False)
    buyer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="orders")
    quantity = models.PositiveIntegerField()
    price = models.DecimalField(max_digits=10, decimal_places=2, help_text="Paid for each unit.")
    status = models.CharField(max_length=10, choices=Status, default=Status.PLACED)
    # Null, not "", so that orders without a key never clash in the unique constraint.
    idempotency_key = models.CharField(max_length=255, null=True, blank=True)  # noqa: DJ001
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["offer", "buyer"], name="order_by_offer_and_buyer")]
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
