"""The directory: shops and their categories."""

from collections.abc import Collection
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import IntegrityError, models, transaction
from django.db.models.functions import Lower

from shops.text import spellings, tidy
from shops.validators import between, validate_images, validate_web_url

MAX_COUNT = 2_000_000_000  # fits PostgreSQL's integer; SQLite refuses the same, to answer alike


class CategoryManager(models.Manager["Category"]):
    def named(self, name: str) -> "Category | None":
        """The category with this name, whatever its spaces, letter case and width."""
        if exact := self.filter(name=name).first():
            return exact
        # Compared here because SQLite knows the case of ASCII only, and a stored folded
        # name would go stale under update() or raw SQL. Categories are few.
        return self.filter(name__in=spellings(name, self.values_list("name", flat=True))).first()

    def named_or_new(self, name: str) -> "Category":
        name = tidy(name)
        if known := self.named(name):
            return known
        try:
            with transaction.atomic():
                return self.create(name=name)
        except IntegrityError:  # another request created it meanwhile
            return self.get(name__iexact=name)


class Category(models.Model):
    name = models.CharField(max_length=100, db_index=True)

    objects = CategoryManager()

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "categories"
        constraints = [models.UniqueConstraint(Lower("name"), name="category_name_unique")]

    def __str__(self) -> str:
        return self.name

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        self.name = tidy(self.name)  # First, because it can make the name longer.
        super().clean_fields(exclude)

    def clean(self) -> None:
        twin = Category.objects.named(self.name)
        if twin and twin != self:
            raise ValidationError({"name": f"The category “{twin}” already exists."})


SHOP_ORDERINGS = ["name", "avg_price", "sold", "review_count", "rating", "created_at"]


class Shop(models.Model):
    external_id = models.CharField(
        "external id",
        max_length=100,
        unique=True,
        null=True,
        blank=True,
        help_text="The shop's id in the list that it is imported from.",
    )
    name = models.CharField(max_length=200)
    category = models.ForeignKey(
        Category, models.SET_NULL, null=True, blank=True, related_name="shops"
    )
    area = models.CharField(max_length=100, blank=True)
    address = models.CharField(max_length=300, blank=True)
    # With db_default, a writer that does not know these columns can still add shops.
    phone = models.CharField(max_length=100, blank=True, default="", db_default="")
    website = models.CharField(
        max_length=2048,
        blank=True,
        default="",
        db_default="",
        validators=[validate_web_url],
        help_text="An http or https URL.",
    )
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
        # PostgreSQL has two more, on folded text: see the migration that adds shops_fold().
        indexes = [
            *(
                models.Index(fields=[field, "id"], name=f"shop_by_{field}")
                for field in ["area", *SHOP_ORDERINGS]
            ),
            models.Index(fields=["latitude", "longitude"], name="shop_by_position"),
        ]

    def __str__(self) -> str:
        return self.name
