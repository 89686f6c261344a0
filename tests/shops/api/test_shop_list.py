import html
import random
import re

import pytest
from django.db import connection

from shops.models import SHOP_ORDERINGS, Shop
from tests.factories import CategoryFactory, ShopFactory

pytestmark = pytest.mark.django_db


def pages(client, url, link="next"):
    while url:
        page = client.get(url).json()
        yield page
        url = page[link]


def ids(*pages):
    return [shop["id"] for page in pages for shop in page["results"]]


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize("field", ["id", *SHOP_ORDERINGS])
def test_pages_hold_each_shop_once_both_ways_despite_ties_and_nulls(client, field, sign):
    pick = random.Random(1).choice
    shops = Shop.objects.bulk_create(
        Shop(
            name=pick("abc"),
            avg_price=pick([None, 0, 9.99]),
            rating=pick([None, 0.1, 4.3]),
            sold=pick([0, 1]),
        )
        for _ in range(20)
    )
    shops.sort(key=lambda shop: (getattr(shop, field) or 0, shop.pk), reverse=bool(sign))
    shops.sort(key=lambda shop: getattr(shop, field) is None)

    forwards = list(pages(client, f"/api/shops/?ordering={sign}{field}&page_size=3"))
    backwards = list(pages(client, forwards[-1]["previous"], "previous"))

    assert ids(*forwards) == [shop.pk for shop in shops]
    assert backwards[::-1] == forwards[:-1]


def test_paging_gets_past_more_than_a_thousand_ties(client):
    shops = Shop.objects.bulk_create(Shop(name="Same") for _ in range(1450))
    assert ids(*pages(client, "/api/shops/?ordering=name&page_size=200")) == [s.pk for s in shops]


def test_deleting_the_row_that_a_cursor_names_loses_no_other(client):
    first, second = ShopFactory.create_batch(2)
    url = client.get("/api/shops/?ordering=rating&page_size=1").json()["next"]
    first.delete()
    assert ids(client.get(url).json()) == [second.pk]


def test_a_cursor_is_refused_under_another_ordering(client):
    ShopFactory.create_batch(2)
    url = client.get("/api/shops/?ordering=name&page_size=1").json()["next"]
    assert list(client.get(url.replace("=name", "=rating")).json()) == ["cursor"]


@pytest.mark.parametrize(
    "query", [{"category": " éPICERIE  fine"}, {"area": "île  VERTE "}, {"search": "étoile  CAFÉ"}]
)
def test_filters_and_search_ignore_spaces_and_letter_case(client, query):
    ShopFactory(name="Café Lune")
    shop = ShopFactory(name="Café Étoile", area="Île Verte", category__name="Épicerie fine")
    assert ids(client.get("/api/shops/", query).json()) == [shop.pk]


@pytest.mark.parametrize(
    "query",
    [
        {"search": "joyeria"},
        {"search": "ＪＯＹＥＲÍＡ d'oro"},
        {"search": "relojeria, nicolas cordoba"},
        {"search": "“av. cordoba”"},
        {"category": "RELOJERIA"},
        {"area": "ｓａｎ nicolas"},
    ],
)
def test_a_shop_written_by_raw_sql_is_found_however_it_is_typed(client, query):
    shop, _ = ShopFactory.create_batch(2)
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE shops_shop SET name = 'Joyería D’Oro', area = ' San  Nicola\u0301s', "
            f"address = 'Av. Córdoba 1' WHERE id = {shop.pk}"
        )
        cursor.execute(
            f"UPDATE shops_category SET name = 'Relojería' WHERE id = {shop.category_id}"
        )
    assert ids(client.get("/api/shops/", query).json()) == [shop.pk]


@pytest.mark.parametrize("search", ["kettle missing", '"kettle copper"', '"kettle old"', "%", "_"])
def test_every_word_must_be_there_and_a_phrase_in_one_field(client, search):
    ShopFactory(name="Copper Kettle", area="Old Town")
    assert ids(client.get("/api/shops/", {"search": search}).json()) == []


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("query", [{"area": "el sol"}, {"search": "el"}])
def test_every_spelling_is_found_in_order_and_cached_until_another_is_written(client, query):
    areas = ["el sol", "", "Él  Sol", "Zoo", "EL SOL", "el sol"]
    shops = [ShopFactory(name="x", address="", category=None, area=area).pk for area in areas]
    assert ids(client.get("/api/shops/", query).json()) == [shops[n] for n in [0, 2, 4, 5]]
    assert "; hit" in client.get("/api/shops/", query)["Cache-Status"]
    with connection.cursor() as cursor:
        cursor.execute("UPDATE shops_shop SET area = 'Ｅl Sol' WHERE area = 'Zoo'")
    assert ids(client.get("/api/shops/", query).json()) == [shops[n] for n in [0, 2, 3, 4, 5]]


def test_a_category_filter_covers_those_that_differ_in_accents(client):
    shops = [ShopFactory(category__name=name) for name in ["Café", "Cafe", "Cafeteria"]]
    assert ids(client.get("/api/shops/?category=cafe").json()) == [shops[0].pk, shops[1].pk]


@pytest.mark.parametrize("path", ["categories/", "orders/", "shops/{}/offers/"])
def test_every_list_names_a_parameter_that_it_does_not_know(buyer, path):
    url = "/api/" + path.format(ShopFactory().pk)
    assert buyer.get(url, {"page_size": 1, "format": "json"}).status_code == 200
    response = buyer.get(url, {"search": "a"})
    assert (response.status_code, list(response.json())) == (400, ["search"])


def test_an_empty_filter_form_lists_every_shop(client):
    shop = ShopFactory()
    assert ids(client.get("/api/shops/?search=&category=&area=&near=&within=").json()) == [shop.pk]


def test_a_cursor_copied_from_a_link_into_a_form_works(client):
    _, second = ShopFactory.create_batch(2)
    link = client.get("/api/shops/?page_size=1").json()["next"]
    copied = re.search("cursor=([^&]+)", link)[1]
    assert ids(client.get("/api/shops/", {"cursor": copied}).json()) == [second.pk]


def test_sorting_from_the_second_page_in_a_browser_starts_again(client):
    shops = [ShopFactory(name=f"Tea {letter}") for letter in "abc"]
    ShopFactory(name="Zoo")
    second = client.get("/api/shops/?search=tea&page_size=1").json()["next"]
    page = client.get(second, HTTP_ACCEPT="text/html").text
    link = html.unescape(re.search('href="([^"]*ordering=-name[^"]*)"', page)[1])
    assert ids(client.get(f"/api/shops/{link}").json()) == [shops[-1].pk]


@pytest.mark.parametrize("name", ["category", "area", "search"])
def test_a_filter_that_nothing_matches_gives_no_shops(client, name):
    ShopFactory(category=None, area="")
    assert ids(client.get("/api/shops/", {name: "unknown"}).json()) == []


@pytest.mark.parametrize("count", [1, 30])
def test_a_page_takes_two_queries_whatever_its_size(client, count, django_assert_num_queries):
    ShopFactory.create_batch(count)
    with django_assert_num_queries(2):
        assert len(ids(client.get("/api/shops/").json())) == count


@pytest.mark.parametrize("accept", ["application/json", "text/html"])
@pytest.mark.parametrize(
    "query",
    [
        {"ordering": "secret"},
        {"ordering": "name,rating"},
        {"page_size": "0"},
        {"cursor": "nonsense"},
        {"cursor": "é:\0"},
        {"search": "\0"},
        {"search": "a" * 201},
        {"area": "\0"},
        {"category": "\0"},
        {"ids": "1,two"},
        {"ids": "9" * 30},
        {"ids": ",".join(["1"] * 201)},
        {"ids": "1", "area": "Leith"},
        {"ids": "1", "near": "0,0"},
        {"catgory": "cafe"},
        {"catgory": "cafe", "ids": "1"},
        {"near": "55.95"},
        {"near": "1,2,3", "within": "5"},
        {"near": "120.1,30.2"},
        {"near": "0,181"},
        {"near": "nan,0"},
        {"near": "\0"},
        {"within": "5"},
        {"within": "-1", "near": "0,0"},
        {"within": "inf", "near": "0,0"},
        {"within": "5km", "near": "0,0"},
    ],
)
def test_a_bad_parameter_is_named(client, query, accept):
    ShopFactory()
    response = client.get("/api/shops/", query, HTTP_ACCEPT=accept)
    assert (response.status_code, list(response.data)) == (400, list(query)[:1])


@pytest.mark.django_db(transaction=True)
def test_a_batch_comes_from_the_cache_in_the_order_asked(client, django_assert_num_queries):
    a, b, c = (shop.pk for shop in ShopFactory.create_batch(3))
    url = f"/api/shops/?ids={c}, 0{a},,{c + 1},{b},"
    client.get(url)
    with django_assert_num_queries(0):
        batch = client.get(url).json()
    assert batch["results"] == [client.get(f"/api/shops/{pk}/").json() for pk in [c, a, b]]
    assert batch["missing"] == [c + 1]


@pytest.mark.parametrize(
    "path", ["", "{}/", "?ids={}", "?ordering=-rating&search=shop", "?near=55.95,-3.19"]
)
def test_a_browser_gets_the_browsable_api(client, editor, path):
    shop = ShopFactory()
    for caller in [client, editor]:
        response = caller.get("/api/shops/" + path.format(shop.pk), HTTP_ACCEPT="text/html")
        assert response["Content-Type"].startswith("text/html")
        assert shop.name in response.text


def test_categories_are_listed_by_name(client):
    for name in "bca":
        CategoryFactory(name=name)
    listed = pages(client, "/api/categories/?page_size=2")
    assert [row["name"] for page in listed for row in page["results"]] == ["a", "b", "c"]
