"""What holds for every route: who may store it, preconditions, and the front page."""

import pytest
from rest_framework.test import APIClient

from shops.models import Offer
from shops.urls import routes
from tests.factories import OfferFactory, OrderFactory
from tests.shops.helpers import client_of

pytestmark = pytest.mark.django_db


def test_every_response_says_who_may_store_it(client, admin_user):
    order = OrderFactory(pk=1, buyer=admin_user, offer__pk=1, offer__shop__pk=1)
    public = ["shops/", "shops/1/", "shops/1/offers/", "offers/1/", "categories/", ""]
    for url in client.get("/api/").json().values():
        url = url.replace("{id}", "1")
        is_public = url.partition("/api/")[2] in [*public, "docs/", "schema/"]
        for caller in [client, client_of(order.buyer)]:
            read, write = caller.get(url), caller.post(url, {})
            if read["Content-Type"].startswith("text/html") and caller is not client:
                assert "no-store" in read["Cache-Control"]
            elif "/admin/" not in url:
                assert read["Cache-Control"] == ("no-cache" if is_public else "private, no-store")
            assert "no-store" in write["Cache-Control"]


@pytest.mark.parametrize("method", ["patch", "delete"])
def test_if_none_match_refuses_a_write_to_what_it_names(editor, method):
    url = f"/api/offers/{OfferFactory(title='Before').pk}/"
    write, tag = getattr(editor, method), editor.get(url)["ETag"]
    for header in ["*", tag, f'"other", W/{tag}']:
        assert write(url, {"title": "After"}, HTTP_IF_NONE_MATCH=header).status_code == 412
    assert Offer.objects.get().title == "Before"
    assert write(url, {"title": "After"}, HTTP_IF_NONE_MATCH='"other"').status_code < 300


@pytest.mark.parametrize("url", ["/", "/api/"])
def test_the_front_page_leads_to_every_route_the_reference_and_the_admin(client, url):
    page, links = client.get(url, HTTP_ACCEPT="text/html").text, client.get(url).json()
    for path in [*(f"/{route.pattern}" for route in routes), "/api/docs/", "/admin/"]:
        assert f'href="{path.replace("<str:pk>", "1")}"' in page
        assert f"http://testserver{path.replace('<str:pk>', '{id}')}" in links.values()


@pytest.mark.django_db(transaction=True)
def test_no_route_ignores_if_match(admin_user, settings):
    settings.SIGNUP_OPEN = True
    order = OrderFactory(pk=1, buyer=admin_user, offer__pk=1, offer__shop__pk=1, offer__stock=5)
    client = client_of(admin_user)
    requests = [("get", "/api/"), ("get", "/api/shops/?ids=1")] + [
        (method.lower(), f"/{route.pattern}".replace("<str:pk>", "1"))
        for route in routes
        for method in set(route.callback.cls().allowed_methods) - {"HEAD", "OPTIONS"}
    ]
    for method, url in requests:
        response = getattr(client, method)(url, HTTP_IF_MATCH='"other"')
        assert response.status_code == 412, (method, url)
    order.refresh_from_db()
    assert (order.status, order.offer.stock) == ("placed", 5)
    assert client.get("/api/orders/1/", HTTP_IF_MATCH="*").status_code == 200
    assert APIClient().get("/api/orders/1/", HTTP_IF_MATCH='"other"').status_code == 401


def test_a_post_without_the_final_slash_keeps_its_body(editor):
    response = editor.post("/api/shops", {"name": "Kept"}, follow=True)
    assert (response.redirect_chain, response.json()["name"]) == ([("/api/shops/", 308)], "Kept")
