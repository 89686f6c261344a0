from decimal import Decimal
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import IntegrityError, models, transaction
from django.db.models import F, Q
from django.db.models.functions import Lower

from shops.text import fold, tidy
from shops.validators import validate_finite, validate_images

MAX_COUNT = 2**31 - 1  # PostgreSQL's integer, kept on SQLite too so that both answer alike


def between(low: int, high: int) -> list[Any]:
    return [validate_finite, MinValueValidator(low), MaxValueValidator(high)]


class CategoryManager(models.Manager["Category"]):
    def named(self, name: str) -> "Category | None":
        """The category with this name, whatever its spaces and letter case."""
        if exact := self.filter(name=name).first():
            return exact
        # Compared here because SQLite knows the case of ASCII only, and a stored folded
        # name would go stale under update() or raw SQL. Categories are few.
        wanted = fold(name)
        pks = [pk for pk, other in self.values_list("pk", "name") if fold(other) == wanted]
        return self.filter(pk__in=pks).first()

    def named_or_new(self, name: str) -> "Category":
        if known := self.named(name):
            return known
        try:
            with transaction.atomic():
                return self.create(name=tidy(name))
        except IntegrityError:  # another request created it meanwhile
            return self.get(name__iexact=tidy(name))


class Category(models.Model):
    name = models.CharField(max_length=100, db_index=True)

    objects = CategoryManager()

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "categories"
        constraints = [models.UniqueConstraint(Lower("name"), name="category_name_unique")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.name = tidy(self.name)
        twin = Category.objects.named(self.name)
        if twin and twin != self:
            raise ValidationError({"name": f"The category “{twin}” already exists."})


SHOP_ORDERINGS = ["name", "avg_price", "sold", "review_count", "rating", "created_at"]


class Shop(models.Model):
    name = models.CharField(max_length=200)
    category = models.ForeignKey(
        Category, models.SET_NULL, null=True, blank=True, related_name="shops"
    )
    area = models.CharField(max_length=100, blank=True)
    address = models.CharField(max_length=300, blank=True)
    longitude = models.FloatField(null=True, blank=True, validators=between(-180, 180))
    latitude = models.FloatField(null=True, blank=True, validators=between(-90, 90))
    avg_price = models.DecimalField(
        "average price",
        max_digits=10,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
    )
    sold = models.PositiveIntegerField(default=0, blank=True, validators=between(0, MAX_COUNT))
    review_count = models.PositiveIntegerField(
        default=0, blank=True, validators=between(0, MAX_COUNT)
    )
    rating = models.FloatField(null=True, blank=True, validators=between(0, 5))
    open_hours = models.CharField(max_length=500, blank=True)
    images = models.JSONField(default=list, blank=True, validators=[validate_images])
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        indexes = [
            models.Index(fields=[field, "id"], name=f"shop_by_{field}")
            for field in ["area", *SHOP_ORDERINGS]
        ]

    def __str__(self) -> str:
        return self.name


class Offer(models.Model):
    shop = models.ForeignKey(Shop, models.CASCADE, related_name="offers")
    title = models.CharField(max_length=200)
    price = models.DecimalField(
        max_digits=10, decimal_places=2, validators=[MinValueValidator(Decimal(0))]
    )
    stock = models.PositiveIntegerField(help_text="Units left.")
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

    offer = models.ForeignKey(Offer, models.PROTECT, related_name="orders")
    buyer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="orders")
    quantity = models.PositiveIntegerField()
    price = models.DecimalField(max_digits=10, decimal_places=2, help_text="Paid for each unit.")
    status = models.CharField(max_length=10, choices=Status, default=Status.PLACED)
    idempotency_key = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(quantity__gte=1), name="order_has_units"),
            models.UniqueConstraint(
                fields=["buyer", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="order_key_unique_per_buyer",
            ),
        ]

    def __str__(self) -> str:
        return f"Order {self.pk}"
