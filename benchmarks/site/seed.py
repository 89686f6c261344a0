"""Jobs that put rows in the database."""

import random

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection, transaction
from rest_framework.authtoken.models import Token

from benchmarks.names import ADMIN, AREAS, BUYERS, CATEGORIES, PASSWORD
from shops.models import Category, Offer, Shop


def migrate():
    call_command("migrate", verbosity=0)


def fill(shops):
    migrate()
    pick = random.Random(1)
    with transaction.atomic():
        kinds = Category.objects.bulk_create(
            Category(name=f"category {n}") for n in range(CATEGORIES)
        )
        rows = (shop(pk, pick.choice(kinds), pick) for pk in range(1, shops + 1))
        Shop.objects.bulk_create(rows, batch_size=1000)
        offers = (Offer(shop_id=pk, title="Lunch", price=9, stock=9) for pk in range(1, shops + 1))
        Offer.objects.bulk_create(offers, batch_size=1000)  # Each has its shop's id.
        User.objects.bulk_create(User(username=f"buyer {n}") for n in range(BUYERS))
        User.objects.create_superuser("admin", password=PASSWORD)
        Token.objects.bulk_create(Token(key=str(pk), user_id=pk) for pk in range(1, ADMIN + 1))
    vacuum()


def shop(pk, category, pick):
    return Shop(
        name=f"Shop {pk}",
        category=category,
        area=f"Area {pick.randrange(AREAS)}",
        address=f"{pick.randrange(1, 300)} Market Street",
        longitude=round(pick.uniform(-4, -3), 6),
        latitude=round(pick.uniform(55, 56), 6),
        avg_price=pick.randrange(5, 100),
        sold=pick.randrange(10_000),
        review_count=pick.randrange(1000),
        rating=pick.randrange(10, 51) / 10,
        open_hours="Mo-Sa 09:00-18:00",
        images=[f"https://example.com/shops/{pk}/front.jpg"],
    )


def vacuum():
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")


def offer(stock):
    return Offer.objects.create(shop_id=1, title="Flash sale", price=10, stock=stock).pk


def stock_and_orders(pk):
    sold = Offer.objects.get(pk=pk)
    return sold.stock, sold.orders.count()
