import pytest

from shops.admin import listing
from shops.models import Offer, Shop
from shops.orders import place_order
from tests.factories import CategoryFactory, OfferFactory, OrderFactory, ShopFactory, UserFactory
from tests.shops.admin.tab import Tab, page_of
from tests.shops.helpers import committed_once_awaited, in_thread, needs_row_locks

pytestmark = pytest.mark.django_db


def delete_all(client, model="shop"):
    data = {"action": "delete_selected", "select_across": 1, "index": 0, "_selected_action": 1}
    return client.post(f"/admin/shops/{model}/", data, follow=True)


def test_over_a_thousand_shops_are_deleted_but_not_one_added_since(admin_client):
    Shop.objects.bulk_create(Shop(name="Old") for _ in range(1100))
    tab = Tab(admin_client, "/admin/shops/shop/", delete_all(admin_client))
    newer = ShopFactory()
    assert tab.send().status_code == 302
    assert list(Shop.objects.all()) == [newer]


def test_a_selection_past_the_limit_is_refused(admin_client, monkeypatch):
    monkeypatch.setattr(listing, "MAX_CONFIRMED_ROWS", 2)
    ShopFactory.create_batch(3)
    assert "Select at most 2 rows" in delete_all(admin_client).text


def test_deleting_a_category_says_what_becomes_of_its_shops(admin_client):
    category = CategoryFactory(name="tea")
    ShopFactory.create_batch(2, category=category)
    for page in [
        admin_client.get(page_of(category, "delete")),
        delete_all(admin_client, "category"),
    ]:
        assert "The 2 shops in “tea” will be kept, with no category." in page.text


def test_a_mixed_selection_names_the_shops_that_block_it(admin_client):
    ShopFactory(name="Free")
    OrderFactory(offer__shop__name="Sold it")
    Offer.objects.update(shop=ShopFactory(name="Has the offer now"))
    page = delete_all(admin_client)
    assert [line.split(",")[0] for line in page.context["protected"]] == ["Shop Sold it"]
    assert "Has the offer now" in admin_client.get(page_of(Offer.objects.get().shop, "delete")).text


@pytest.mark.parametrize("kept", ["shop", "offer", "buyer"])
def test_what_has_orders_is_kept_and_no_permission_is_blamed(admin_client, kept):
    row = getattr(OrderFactory(), kept)
    page = admin_client.post(page_of(row, "delete"), {"post": "yes"})
    assert f"(#{row.pk}) has 1 order." in page.text
    assert not page.context["perms_lacking"]
    row.refresh_from_db()


@needs_row_locks
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("model", [Shop, Offer])
def test_an_order_placed_during_a_deletion_stops_it(admin_client, model):
    offer, buyer = OfferFactory(), UserFactory()
    url = page_of(model.objects.get(), "delete")
    with committed_once_awaited():
        place_order(offer.pk, buyer.pk, 1)
        deletion = in_thread(admin_client.post, url, {"post": "yes"})
    assert "has 1 order." in deletion.result().text
