"""Queries that are compiled once."""

from decimal import Decimal

from django.db import transaction

from shops.cache import ByPrimaryKey
from shops.models import Shop
from tests.cache.support import postgresql_only
from tests.factories import ShopFactory


def values(shop):
    fields = [getattr(shop, field.attname) for field in Shop._meta.concrete_fields]
    return *fields, shop.category and shop.category.name


def test_each_key_gets_what_the_orm_would_give_in_one_query(db, django_assert_num_queries):
    shops = [ShopFactory(avg_price=Decimal("1.50"), images=["a"]), ShopFactory(category=None)]
    rows = Shop.objects.select_related("category")
    prepared = ByPrimaryKey(rows)

    for pk in [shops[0].pk, shops[1].pk, 0, 2**63 - 1, shops[0].pk]:
        expected = [values(shop) for shop in rows.filter(pk=pk)]
        with django_assert_num_queries(1):
            assert [values(shop) for shop in prepared(pk)] == expected


def test_the_querysets_own_parameters_are_kept(db):
    wanted, other = ShopFactory(name="wanted"), ShopFactory(name="other")
    prepared = ByPrimaryKey(Shop.objects.filter(name="wanted"))

    assert (prepared(wanted.pk), prepared(other.pk)) == ([wanted], [])


def test_each_thread_asks_its_own_connection(shop, spawn):
    prepared = ByPrimaryKey(Shop.objects.all())

    with transaction.atomic():
        Shop.objects.update(name="uncommitted")
        assert prepared(shop.pk)[0].name == "uncommitted"
        assert spawn(prepared, shop.pk).result()[0].name == "old"


@postgresql_only
def test_a_row_can_be_locked(shop, outsider):
    prepared = ByPrimaryKey(Shop.objects.select_for_update())

    with transaction.atomic():
        prepared(shop.pk)
        assert not outsider().execute("SELECT FROM shops_shop FOR UPDATE SKIP LOCKED").rowcount
