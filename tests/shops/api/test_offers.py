import pytest

from shops.models import Offer
from tests.factories import OfferFactory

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
