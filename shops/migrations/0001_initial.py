from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import shops.validators


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Category",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=100)),
            ],
            options={
                "verbose_name_plural": "categories",
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"), name="category_name_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Shop",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("area", models.CharField(blank=True, max_length=100)),
                ("address", models.CharField(blank=True, max_length=300)),
                (
                    "longitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            shops.validators.validate_not_nan,
                            django.core.validators.MinValueValidator(-180),
                            django.core.validators.MaxValueValidator(180),
                        ],
                    ),
                ),
                (
                    "latitude",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            shops.validators.validate_not_nan,
                            django.core.validators.MinValueValidator(-90),
                            django.core.validators.MaxValueValidator(90),
                        ],
                    ),
                ),
                (
                    "avg_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=10,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="average price",
                    ),
                ),
                (
                    "sold",
                    models.PositiveIntegerField(
                        blank=True,
                        default=0,
                        validators=[
                            shops.validators.validate_not_nan,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2000000000),
                        ],
                    ),
                ),
                (
                    "review_count",
                    models.PositiveIntegerField(
                        blank=True,
                        default=0,
                        validators=[
                            shops.validators.validate_not_nan,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2000000000),
                        ],
                    ),
                ),
                (
                    "rating",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            shops.validators.validate_not_nan,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(5),
                        ],
                    ),
                ),
                ("open_hours", models.CharField(blank=True, max_length=500)),
                (
                    "images",
                    models.JSONField(
                        blank=True, default=list, validators=[shops.validators.validate_images]
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "category",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="shops",
                        to="shops.category",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Offer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.CharField(max_length=200)),
                (
                    "price",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "stock",
                    models.PositiveIntegerField(
                        help_text="Units left.",
                        validators=[
                            shops.validators.validate_not_nan,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2000000000),
                        ],
                    ),
                ),
                (
                    "starts_at",
                    models.DateTimeField(
                        blank=True, help_text="Empty: on sale at once.", null=True
                    ),
                ),
                (
                    "ends_at",
                    models.DateTimeField(blank=True, help_text="Empty: never ends.", null=True),
                ),
                (
                    "limit_per_buyer",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Units over all of one buyer's orders. Empty: no limit.",
                        null=True,
                        validators=[
                            shops.validators.validate_not_nan,
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(2000000000),
                        ],
                    ),
                ),
                (
                    "shop",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="offers",
                        to="shops.shop",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Order",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("quantity", models.PositiveIntegerField()),
                (
                    "price",
                    models.DecimalField(
                        decimal_places=2, help_text="Paid for each unit.", max_digits=10
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("placed", "Placed"), ("cancelled", "Cancelled")],
                        default="placed",
                        max_length=10,
                    ),
                ),
                ("idempotency_key", models.CharField(blank=True, max_length=255, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "buyer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="orders",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "offer",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="orders",
                        to="shops.offer",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["offer", "buyer"], name="order_by_offer_and_buyer")
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("quantity__gte", 1)), name="order_has_units"
                    ),
                    models.UniqueConstraint(
                        fields=("buyer", "idempotency_key"), name="order_key_unique_per_buyer"
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["area", "id"], name="shop_by_area"),
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["name", "id"], name="shop_by_name"),
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["avg_price", "id"], name="shop_by_avg_price"),
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["sold", "id"], name="shop_by_sold"),
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["review_count", "id"], name="shop_by_review_count"),
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["rating", "id"], name="shop_by_rating"),
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["created_at", "id"], name="shop_by_created_at"),
        ),
        migrations.AddConstraint(
            model_name="offer",
            constraint=models.CheckConstraint(
                condition=models.Q(("stock__gte", 0)), name="offer_never_oversold"
            ),
        ),
        migrations.AddConstraint(
            model_name="offer",
            constraint=models.CheckConstraint(
                condition=models.Q(("ends_at__gt", models.F("starts_at"))),
                name="offer_ends_after_it_starts",
                violation_error_message="The sale must end after it starts.",
            ),
        ),
    ]
