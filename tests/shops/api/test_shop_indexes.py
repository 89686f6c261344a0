"""The database's plan for the query that a request really sends."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from shops.models import Shop

pytestmark = pytest.mark.django_db


def plan_of(client, query):
    Shop.objects.bulk_create(
        Shop(name=f"Shop {n} 半山", area=f"Area {n}", latitude=n / 100, longitude=n / 100)
        for n in range(3000)
    )
    with CaptureQueriesContext(connection) as queries:
        assert client.get("/api/shops/", query).status_code == 200
    (sql,) = (each["sql"] for each in queries if 'FROM "shops_shop"' in each["sql"])
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # As autovacuum would.
            cursor.execute("SELECT gin_clean_pending_list('shop_by_words')")
            cursor.execute("ANALYZE shops_shop")
        cursor.execute(f"{connection.ops.explain_query_prefix()} {sql}")
        return str(cursor.fetchall())


@pytest.mark.parametrize("near", ["10,10", "10,180", "90,0"])
def test_an_index_serves_near(client, near):
    assert "shop_by_position" in plan_of(client, {"near": near})


def test_an_index_serves_area(client):
    index = "shop_by_folded_area" if connection.vendor == "postgresql" else "shop_by_area (area=?)"
    assert index in plan_of(client, {"area": "Área 7"})


@pytest.mark.skipif(connection.vendor != "postgresql", reason="about PostgreSQL")
@pytest.mark.parametrize("word", ["Joyería", "面馆", "面"])
def test_an_index_serves_search(client, word):
    assert "shop_by_words" in plan_of(client, {"search": word})
