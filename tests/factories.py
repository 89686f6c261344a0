from decimal import Decimal

import factory
from django.contrib.auth import get_user_model
from factory.django import DjangoModelFactory

from shops.models import Category, Offer, Order, Shop


class UserFactory(DjangoModelFactory):
    class Meta:
        model = get_user_model()

    username = factory.Sequence("user-{}".format)


class CategoryFactory(DjangoModelFactory):
    class Meta:
        model = Category

    name = factory.Sequence("category {}".format)


class ShopFactory(DjangoModelFactory):
    class Meta:
        model = Shop

    name = factory.Sequence("Shop {}".format)
    category = factory.SubFactory(CategoryFactory)
    area = "Old Town"
    address = factory.Sequence("{} Market Street".format)
    longitude = -3.19
    latitude = 55.95
    avg_price = Decimal("12.50")
    rating = 4.5
    open_hours = "Mo-Sa 09:00-18:00"
    images = factory.Sequence(lambda n: [f"https://example.com/shops/{n}.jpg"])


class OfferFactory(DjangoModelFactory):
    class Meta:
        model = Offer

    shop = factory.SubFactory(ShopFactory)
    title = factory.Sequence("Offer {}".format)
    price = Decimal("9.90")
    stock = 10


class OrderFactory(DjangoModelFactory):
    """An order's row alone: it takes nothing from the offer's stock."""

    class Meta:
        model = Order

    offer = factory.SubFactory(OfferFactory)
    buyer = factory.SubFactory(UserFactory)
    title = factory.SelfAttribute("offer.title")
    shop = factory.SelfAttribute("offer.shop")
    quantity = 1
    price = factory.SelfAttribute("offer.price")
