"""Every public GET is cached and shared, and a token is checked through the cache."""

import pytest
from django.contrib.auth.models import Group, Permission, User
from rest_framework.authtoken.models import Token

from shops.cache.testing import assert_cached
from shops.models import Category, Shop
from tests.cache.conftest import live_cache, redis  # noqa: F401
from tests.cache.support import postgresql_only
from tests.factories import OfferFactory, ShopFactory, UserFactory

pytestmark = pytest.mark.usefixtures("live_cache")


def is_hit(response):
    return response["Cache-Status"].startswith("shopcache; hit")


def token_of(user):
    return {"Authorization": f"Token {Token.objects.create(user=user).key}"}


@pytest.mark.parametrize(
    "url",
    [
        "/api/shops/",
        "/api/shops/?search=old+town",
        "/api/shops/?area=Old+Town&ordering=-rating",
        "/api/shops/?category={shop.category.name}",
        "/api/shops/?near=55.95,-3.19",
        "/api/categories/",
        "/api/shops/{shop.pk}/offers/",
    ],
)
def test_a_list_is_shared_and_shows_a_write_at_once(client, url, django_assert_num_queries):
    offer, token = OfferFactory(), token_of(UserFactory())
    shop, url = offer.shop, url.format(shop=offer.shop)
    first = assert_cached(client.get, url)
    client.get("/api/shops/0/", headers=token)

    with django_assert_num_queries(0):
        assert client.get(url, headers=token).content == first.content
        assert client.get(url, headers={"If-None-Match": first["ETag"]}).status_code == 304
    Category.objects.create(name="changed")
    shop.name = offer.title = "changed"
    shop.save()
    offer.save()

    assert b"changed" in client.get(url).content


def test_a_write_to_one_categorys_shop_spares_the_other_categories_pages(client):
    written, other = ShopFactory.create_batch(2)
    pages = [f"/api/shops/?category={shop.category.name}" for shop in (written, other)]
    for page in pages:
        assert_cached(client.get, page)

    Shop.objects.filter(pk=written.pk).update(name="changed")

    assert [is_hit(client.get(page)) for page in pages] == [False, True]


@pytest.mark.parametrize(
    "query",
    [
        *("ordering=rating", "area=old+town", "category=cafe", "near=56,-3"),
        pytest.param("search=old", marks=postgresql_only),  # The address has no index on SQLite.
    ],
)
def test_a_page_outlives_a_sale_in_a_shop_that_it_does_not_show(client, query):
    alike = {"category": Category.objects.create(name="Cafe"), "area": "Old Town", "rating": 4}
    shown, _, further = ShopFactory.create_batch(3, latitude=56, longitude=-3, **alike)
    page = f"/api/shops/?{query}&page_size=1"
    assert_cached(client.get, page)

    further.sold += 1
    further.save()
    assert is_hit(client.get(page))

    Shop.objects.filter(pk=shown.pk).update(sold=77)
    assert client.get(page).json()["results"][0]["sold"] == 77


def test_the_offers_of_a_missing_shop_are_a_cached_404_until_it_is_created(client):
    assert assert_cached(client.get, "/api/shops/777777/offers/").status_code == 404
    ShopFactory(pk=777777)
    assert client.get("/api/shops/777777/offers/").status_code == 200


@pytest.mark.parametrize("url", ["/api/shops/", "/api/shops/{}/"])
def test_if_match_on_a_read_is_judged(client, url):
    url = url.format(ShopFactory().pk)
    etag = assert_cached(client.get, url)["ETag"]

    assert client.get(url, headers={"If-Match": etag}).status_code == 200
    assert client.get(url, headers={"If-Match": '"other"'}).status_code == 412


@pytest.mark.parametrize(
    "revoke",
    [
        lambda: Token.objects.all().delete(),
        lambda: User.objects.update(is_active=False),
        lambda: User.objects.all().delete(),
    ],
)
def test_a_revoked_token_or_user_is_refused_at_once(client, revoke):
    token = token_of(UserFactory())
    assert_cached(client.get, "/api/shops/", headers=token)

    revoke()

    assert client.get("/api/shops/", headers=token).status_code == 401


def test_another_users_login_leaves_a_token_cached(client, django_assert_num_queries):
    token = token_of(UserFactory())
    assert_cached(client.get, "/api/shops/", headers=token)

    token_of(UserFactory())

    with django_assert_num_queries(0):
        assert client.get("/api/shops/", headers=token).status_code == 200


def test_a_permission_is_cached_until_its_group_loses_it(django_assert_num_queries):
    user, group = UserFactory(), Group.objects.create(name="editors")
    group.permissions.add(Permission.objects.get(codename="change_shop"))
    user.groups.add(group)
    first, second, third = (User.objects.get(pk=user.pk) for _ in range(3))

    assert first.has_perm("shops.change_shop")
    with django_assert_num_queries(0):
        assert second.has_perm("shops.change_shop")
    group.permissions.clear()
    assert not third.has_perm("shops.change_shop")


def test_redis_holds_no_token_and_no_password_hash(client, redis):  # noqa: F811
    user = User.objects.create_user("buyer", password="secret")
    token = token_of(user)
    assert_cached(client.get, "/api/shops/", headers=token)

    readers = {
        b"hash": redis.hgetall,
        b"zset": lambda key: redis.zrange(key, 0, -1),
        b"string": redis.get,
    }
    held = repr([(key, readers.get(redis.type(key), str)(key)) for key in redis.scan_iter()])
    assert "buyer" in held
    assert user.auth_token.key not in held
    assert user.password.rpartition("$")[2] not in held
