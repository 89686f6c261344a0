import pytest

from shops.models import Offer
from tests.factories import OfferFactory, ShopFactory
from tests.shops.helpers import client_of, user_with

pytestmark = pytest.mark.django_db


@pytest.mark.django_db(transaction=True)
def test_a_cached_offer_shows_each_sale_and_cancellation_at_once(client, buyer):
    url = f"/api/offers/{OfferFactory(stock=5).pk}/"
    client.get(url)
    assert "hit" in client.get(url)["Cache-Status"]
    order = buyer.post(f"{url}orders/", {"quantity": 2})
    assert client.get(url).json()["stock"] == 3
    buyer.post(f"{order['Location']}cancel/")
    assert client.get(url).json()["stock"] == 5


def test_a_shop_lists_only_its_own_offers(client):
    offer, _ = OfferFactory.create_batch(2)
    listed = client.get(f"/api/shops/{offer.shop_id}/offers/").json()["results"]
    assert listed == [client.get(f"/api/offers/{offer.pk}/").json()]


def test_deleting_an_offer_needs_the_permission(buyer, editor):
    url = f"/api/offers/{OfferFactory().pk}/"
    assert buyer.delete(url).status_code == 403
    assert editor.delete(url).status_code == 204
    assert not Offer.objects.exists()


NEW = {"title": "Tea", "price": 4.5, "stock": 3, "pay_within_s": 60}


def test_a_new_offer_belongs_to_the_shop_in_the_url(editor):
    shop, other = ShopFactory.create_batch(2)
    url = f"/api/shops/{shop.pk}/offers/"
    created = editor.post(url, NEW)
    read = editor.get(created["Location"])
    assert (created.status_code, created["ETag"]) == (201, read["ETag"])
    assert (NEW | {"shop": shop.pk}).items() <= read.json().items()
    assert list(editor.post(url, NEW | {"shop": other.pk}).json()) == ["shop"]


def test_each_write_needs_its_own_permission():
    offer = OfferFactory()
    for permission, statuses in [("add_offer", [201, 403, 403]), ("change_offer", [403, 200, 200])]:
        client = client_of(user_with(permission))
        responses = [
            client.post(f"/api/shops/{offer.shop_id}/offers/", NEW),
            client.patch(f"/api/offers/{offer.pk}/", {"title": "New"}),
            client.post(f"/api/offers/{offer.pk}/restock/", {"quantity": 1}),
        ]
        assert [response.status_code for response in responses] == statuses


@pytest.mark.parametrize(
    "change",
    [
        {"stock": 99},
        {"titel": "New"},
        {"price": -1},
        {"pay_within_s": 0},
        {"shop": 10**30},
        {"shop": None},
        {"ends_at": "2029-12-31T00:00:00Z"},
    ],
)
def test_a_bad_change_is_named_and_changes_nothing(editor, change):
    url = f"/api/offers/{OfferFactory(starts_at='2030-01-01T00:00:00Z').pk}/"
    before = editor.get(url).json()
    response = editor.patch(url, {"title": "New", **change})
    assert (response.status_code, list(response.json())) == (400, list(change))
    assert editor.get(url).json() == before


def restock(client, offer, quantity, key):
    url, headers = f"/api/offers/{offer.pk}/restock/", {"Idempotency-Key": key}
    return client.post(url, {"quantity": quantity}, headers=headers)


def test_a_repeated_restock_adds_once(editor):
    offer = OfferFactory(stock=3)
    first, repeat = restock(editor, offer, 5, "k"), restock(editor, offer, 5, '"k"')
    assert [each.json()["stock"] for each in [first, repeat]] == [8, 8]
    assert [each.get("Idempotent-Replayed") for each in [first, repeat]] == [None, "true"]
    assert restock(editor, offer, 6, "k").status_code == 422
    assert restock(client_of(user_with("change_offer")), offer, 5, "k").json()["stock"] == 13


@pytest.mark.parametrize("quantity", [-4, 0, 2_000_000_000, 10**30, 1.5])
def test_an_impossible_restock_is_named_and_does_not_use_up_the_key(editor, quantity):
    offer = OfferFactory(stock=3)
    assert list(restock(editor, offer, quantity, "k").json()) == ["quantity"]
    assert restock(editor, offer, -3, "k").json()["stock"] == 0


@pytest.mark.parametrize("time", ["9999-12-31T23:59:59", "9999-12-31T23:59:59-05:00"])
def test_a_time_that_is_past_the_year_9999_in_utc_is_refused(editor, settings, time):
    settings.TIME_ZONE = "America/New_York"
    response = editor.patch(f"/api/offers/{OfferFactory().pk}/", {"ends_at": time})
    assert (response.status_code, list(response.json())) == (400, ["ends_at"])
