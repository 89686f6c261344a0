import math
import random

import pytest

from shops.models import Shop
from shops.nearby import EARTH_RADIUS_M
from tests.factories import ShopFactory
from tests.shops.api.test_shop_list import ids, pages

pytestmark = pytest.mark.django_db


def metres(*points):
    """By the chord between two points in space, which is not the product's formula."""
    ends = [
        (math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat))
        for lat, lon in (map(math.radians, point) for point in points)
    ]
    return 2 * EARTH_RADIUS_M * math.asin(min(1, math.dist(*ends) / 2))


def test_shops_within_five_kilometres_come_nearest_first_with_their_distance(client):
    far, _, here = (ShopFactory(latitude=lat, longitude=0) for lat in [0.044, 0.045, 0])
    ShopFactory(latitude=None)
    ShopFactory(latitude=0, longitude=None)
    found = client.get("/api/shops/", {"near": " 0, 0"}).json()["results"]
    assert [(shop["id"], shop["distance_m"]) for shop in found] == [(here.pk, 0), (far.pk, 4892.6)]


def test_a_shop_can_be_sent_back_with_its_distance(editor):
    ShopFactory()
    (shop,) = editor.get("/api/shops/?near=55.95,-3.19").json()["results"]
    assert editor.put(f"/api/shops/{shop['id']}/", shop).status_code == 200


def test_without_near_there_is_no_distance(client):
    ShopFactory()
    assert "distance_m" not in client.get("/api/shops/").json()["results"][0]


@pytest.mark.parametrize("within", [60_000, 3_000_000, 30_000_000])
@pytest.mark.parametrize(
    "centre", [(55.95, -3.19), (-17, 179.9), (65, -180), (90, 0), (-89.7, 100), (89.3, -170)]
)
def test_pages_hold_exactly_the_shops_in_the_circle_anywhere_on_earth(client, centre, within):
    spread, pick = min(within / 80_000, 90), random.Random(1).uniform
    width = min(spread / math.cos(math.radians(centre[0])), 180)
    shops = Shop.objects.bulk_create(
        Shop(
            name="A",
            latitude=pick(max(centre[0] - spread, -90), min(centre[0] + spread, 90)),
            longitude=(centre[1] + pick(-width, width) + 180) % 360 - 180,
        )
        for _ in range(150)
    )
    measured = sorted((metres(centre, (shop.latitude, shop.longitude)), shop.pk) for shop in shops)
    expected = [pk for distance, pk in measured if distance <= within]
    assert len(expected) > 30
    assert (
        ids(*pages(client, "/api/shops/?near={},{}&within={}".format(*centre, within))) == expected
    )


def test_shops_at_one_address_are_paged_both_ways(client):
    shops = [ShopFactory(latitude=55.951 + n // 3 / 1000) for n in range(7)]
    forwards = list(pages(client, "/api/shops/?near=55.95,-3.19&page_size=2"))
    assert ids(*forwards) == [shop.pk for shop in shops]
    assert list(pages(client, forwards[-1]["previous"], "previous"))[::-1] == forwards[:-1]


def test_near_combines_with_the_filters_and_another_ordering(client):
    worse = ShopFactory(name="Tea", rating=3)
    better = ShopFactory(name="Tea", rating=5, category=worse.category, latitude=55.96)
    ShopFactory(name="Tea", category=worse.category, latitude=57)
    ShopFactory(name="Coffee", category=worse.category)
    ShopFactory(name="Tea")
    query = {"near": "55.95,-3.19", "search": "tea", "category": worse.category.name}
    assert ids(client.get("/api/shops/", query).json()) == [worse.pk, better.pk]
    query["ordering"] = "-rating"
    assert ids(client.get("/api/shops/", query).json()) == [better.pk, worse.pk]


@pytest.mark.parametrize(
    ("shop", "near", "within"),
    [
        ((1e-200, 5e-324), "0,0", 1),
        ((0, 0), "1e-200,1e-320", 1),
        ((10, 180), "10,-180", 1),
        ((90, 10), "90,-120", 1),
        ((-12, -86), "12,94", 1e300),
        ((55.95, -3.19), "55.95,-3.19", 0),
    ],
)
def test_extreme_points_are_measured(client, shop, near, within):
    pk = ShopFactory(latitude=shop[0], longitude=shop[1]).pk
    assert ids(client.get("/api/shops/", {"near": near, "within": within}).json()) == [pk]


def test_the_schema_describes_finding(client):
    schema = client.get("/api/schema/?format=json").json()
    parameters = {
        each["name"]: each for each in schema["paths"]["/api/shops/"]["get"]["parameters"]
    }
    types = {"search": "string", "area": "string", "near": "string", "within": "number"}
    assert {name: parameters[name]["schema"]["type"] for name in types} == types
    shop = schema["components"]["schemas"]["Shop"]
    assert {"distance_m", "external_id", "phone", "website"} <= shop["properties"].keys()
    assert "distance_m" not in shop["required"]


def test_a_position_may_be_pasted_with_a_typographic_minus(client):
    shop = ShopFactory(latitude=55.95, longitude=-3.19)
    found = client.get("/api/shops/", {"near": "55.95, \N{MINUS SIGN}3.19"}).json()
    assert [each["id"] for each in found["results"]] == [shop.pk]
