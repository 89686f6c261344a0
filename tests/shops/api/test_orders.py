from datetime import timedelta

import pytest
from django.utils import timezone

from shops.cache import mutex
from shops.expiry import expire_overdue_orders
from shops.models import Offer, Order
from tests.factories import OfferFactory, OrderFactory, ShopFactory, UserFactory
from tests.shops.helpers import client_of, in_thread, user_with

pytestmark = pytest.mark.django_db


def buy(client, offer, quantity=1, key=None, **more):
    headers = {} if key is None else {"Idempotency-Key": key}
    return client.post(
        f"/api/offers/{offer.pk}/orders/", {"quantity": quantity, **more}, headers=headers
    )


def refusal(response):
    return response.status_code, response.json()["code"]


def stock():
    return Offer.objects.earliest("pk").stock


def test_an_order_takes_stock_and_keeps_the_price_paid(buyer):
    placed = buy(buyer, OfferFactory(stock=5, price="9.90"), 3)
    Offer.objects.update(price=20)
    assert (placed.status_code, stock()) == (201, 2)
    assert {"price": 9.9, "total": 29.7, "status": "placed"}.items() <= placed.json().items()
    assert buyer.get(placed["Location"]).json() == placed.json()


def test_buying_needs_a_token(client):
    assert buy(client, OfferFactory()).status_code == 401


@pytest.mark.parametrize("quantity", [0, -1, 1.5, True, None, "two", [1], 1_000_001, 10**30])
def test_a_quantity_must_be_a_positive_whole_number_in_range(buyer, quantity):
    response = buy(buyer, OfferFactory(), quantity)
    assert (response.status_code, list(response.json())) == (400, ["quantity"])


def test_a_restock_ends_a_sell_out_at_once(buyer):
    offer = OfferFactory(stock=1)
    assert refusal(buy(buyer, offer, 2)) == (409, "sold_out")
    Offer.objects.update(stock=2)
    assert buy(buyer, offer, 2).status_code == 201


@pytest.mark.parametrize(("start", "end", "status"), [(1, 2, 409), (-2, -1, 409), (-1, 1, 201)])
def test_an_offer_sells_only_within_its_window(buyer, start, end, status):
    starts_at, ends_at = (timezone.now() + timedelta(days) for days in [start, end])
    response = buy(buyer, OfferFactory(starts_at=starts_at, ends_at=ends_at))
    assert response.status_code == status
    assert response.json().get("code") == {409: "outside_window"}.get(status)


def test_the_limit_counts_the_units_in_one_buyers_live_orders(buyer):
    offer = OfferFactory(limit_per_buyer=3)
    first = buy(buyer, offer, 2)
    assert refusal(buy(buyer, offer, 2)) == (409, "over_limit")
    assert buy(client_of(UserFactory()), offer, 3).status_code == 201
    buyer.post(f"{first['Location']}cancel/")
    assert buy(buyer, offer, 3).status_code == 201


@pytest.mark.parametrize("terms", [{"stock": 5}, {"stock": 1}, {"stock": 5, "limit_per_buyer": 1}])
def test_a_repeat_returns_the_first_order_and_deducts_nothing(buyer, terms):
    offer = OfferFactory(**terms)
    first, repeat = buy(buyer, offer, key="k"), buy(buyer, offer, key="k")
    assert (repeat.status_code, repeat.json()) == (201, first.json())
    assert [each.get("Idempotent-Replayed") for each in [first, repeat]] == [None, "true"]
    assert stock() == terms["stock"] - 1


def test_a_key_cannot_be_used_for_a_different_order(buyer):
    offer, other = OfferFactory.create_batch(2, stock=5)
    buy(buyer, offer, key="k")
    assert refusal(buy(buyer, offer, 2, key="k")) == (422, "key_reused")
    assert refusal(buy(buyer, other, key="k")) == (422, "key_reused")
    assert [each.stock for each in Offer.objects.order_by("pk")] == [4, 5]


def test_keys_belong_to_their_buyer(buyer):
    offer = OfferFactory(stock=2)
    first, second, third = buyer, client_of(UserFactory()), client_of(UserFactory())
    assert buy(first, offer, key="k").data["id"] != buy(second, offer, key="k").data["id"]
    assert refusal(buy(third, offer, key="k")) == (409, "sold_out")


@pytest.mark.parametrize("key", ["", "k" * 256, "a\tb", "a\0", "a\n"])
def test_a_bad_key_is_named(buyer, key):
    response = buy(buyer, OfferFactory(), key=key)
    assert (response.status_code, list(response.json())) == (400, ["Idempotency-Key"])


def test_buyers_see_and_cancel_only_their_own_orders(buyer, admin_user):
    offer = OfferFactory(stock=5)
    older, newer = buy(buyer, offer), buy(buyer, offer)
    other = client_of(admin_user)
    assert buyer.get("/api/orders/").json()["results"] == [newer.json(), older.json()]
    assert other.get("/api/orders/").json()["results"] == []
    assert other.get(older["Location"]).status_code == 404
    assert other.post(f"{older['Location']}cancel/").status_code == 404
    assert stock() == 3


def test_cancelling_twice_returns_the_stock_once(buyer):
    url = buy(buyer, OfferFactory(stock=5), 2)["Location"]
    assert [buyer.post(f"{url}cancel/").data["status"] for _ in range(2)] == ["cancelled"] * 2
    assert stock() == 5


@pytest.mark.django_db(transaction=True)
def test_a_buyer_who_waits_too_long_is_told_to_retry(buyer, monkeypatch):
    monkeypatch.setattr("shops.orders.stock.WAIT_S", 0.05)
    offer = OfferFactory()
    with mutex(f"offer:{offer.pk}", wait_s=5):
        response = in_thread(buy, buyer, offer).result()
    assert (response.status_code, response["Retry-After"]) == (503, "1")
    assert not Order.objects.exists()


def test_an_order_keeps_the_title_and_shop_that_it_was_sold_with(buyer, editor):
    offer = OfferFactory(title="As sold")
    url = buy(buyer, offer)["Location"]
    Offer.objects.update(title="Other", shop=ShopFactory())
    assert {"title": "As sold", "shop": offer.shop_id}.items() <= buyer.get(url).json().items()
    assert refusal(editor.delete(f"/api/shops/{offer.shop_id}/")) == (409, "has_orders")


def test_an_order_that_names_a_price_is_sold_at_no_other(buyer):
    offer = OfferFactory(price="0.10", stock=5)
    assert buy(buyer, offer, key="k", price=0.1).status_code == 201
    Offer.objects.update(price=99)
    assert refusal(buy(buyer, offer, price=0.1)) == (409, "price_changed")
    assert buy(buyer, offer, key="k", price=0.1)["Idempotent-Replayed"]
    assert refusal(buy(buyer, offer, key="k", price=99)) == (422, "key_reused")
    assert stock() == 4


def test_an_unknown_field_in_an_order_is_named(buyer):
    response = buy(buyer, OfferFactory(), prize=1)
    assert (response.status_code, list(response.json())) == (400, ["prize"])


@pytest.mark.parametrize("keys", [["k", '"k"'], ['"k"', "k"], ['a"\\', r'"a\"\\"']])
def test_a_key_is_the_same_with_and_without_quotes(buyer, keys):
    offer = OfferFactory()
    assert {buy(buyer, offer, key=key).json()["id"] for key in keys} == {Order.objects.get().pk}


def test_paying_needs_the_permission_and_may_be_repeated(buyer, editor):
    url = buy(buyer, OfferFactory(pay_within_s=600))["Location"]
    assert buyer.post(f"{url}pay/").status_code == 403
    assert client_of(user_with("add_order")).post(f"{url}pay/").status_code == 403
    assert [editor.post(f"{url}pay/").json()["status"] for _ in range(2)] == ["paid"] * 2


def test_a_paid_order_keeps_its_units_and_counts_towards_the_limit(buyer, editor):
    offer = OfferFactory(stock=5, limit_per_buyer=1, pay_within_s=600)
    url = buy(buyer, offer)["Location"]
    editor.post(f"{url}pay/")
    Order.objects.update(pay_by=timezone.now())
    expire_overdue_orders()
    assert refusal(buyer.post(f"{url}cancel/")) == (409, "paid")
    assert refusal(buy(buyer, offer)) == (409, "over_limit")
    assert (editor.post(f"{url}pay/").status_code, stock()) == (200, 4)


def test_a_cancelled_order_cannot_be_paid(buyer, editor):
    url = buy(buyer, OfferFactory())["Location"]
    buyer.post(f"{url}cancel/")
    assert refusal(editor.post(f"{url}pay/")) == (409, "cancelled")


def test_an_overdue_order_cannot_be_paid_even_before_it_is_swept(buyer, editor):
    url = buy(buyer, OfferFactory(stock=5, pay_within_s=600), 2)["Location"]
    Order.objects.update(pay_by=timezone.now())
    assert refusal(editor.post(f"{url}pay/")) == (409, "expired")
    assert (buyer.post(f"{url}cancel/").json()["status"], stock()) == ("expired", 5)


def test_only_overdue_orders_expire(buyer):
    offer = OfferFactory(stock=9)
    assert buy(buyer, offer).json()["pay_by"] is None
    Offer.objects.update(pay_within_s=600)
    buy(buyer, offer)
    Order.objects.filter(pk=buy(buyer, offer, 3).json()["id"]).update(pay_by=timezone.now())
    expire_overdue_orders()
    statuses = [order.status for order in Order.objects.order_by("pk")]
    assert (statuses, stock()) == (["placed", "placed", "expired"], 7)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("action", ["pay", "cancel"])
def test_paying_and_cancelling_take_no_fields(admin_user, action):
    order, client = OrderFactory(buyer=admin_user), client_of(admin_user)
    url = f"/api/orders/{order.pk}/{action}/"
    for format_ in ["json", "multipart"]:
        refused = client.post(url, {"quantity": 1}, format=format_)
        assert (refused.status_code, refused.json()) == (400, {"quantity": ["No such field."]})
    assert client.post(url, [1]).status_code == 400
    assert client.generic("POST", url, HTTP_TRANSFER_ENCODING="chunked").status_code == 411
    assert Order.objects.get().status == "placed"

    for empty in ["", "{}", "null"]:
        assert client.post(url, empty, content_type="application/json").status_code == 200
    assert client.generic("POST", url, SERVER_PROTOCOL="HTTP/2").status_code == 200
