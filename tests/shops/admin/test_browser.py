"""What depends on a real browser: double clicks, Back, the pickers, and a phone's width."""

import re

import pytest
from playwright.sync_api import expect

from shops.models import Offer, Shop
from tests.factories import OfferFactory, OrderFactory, ShopFactory
from tests.operating.test_browser import signed_in
from tests.servers import Site, current_servers
from tests.shops.admin.tab import page_of
from tests.shops.helpers import in_thread

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def site(admin_user):
    with Site("--workers=1", **current_servers()) as site:
        yield site


def test_going_back_and_saving_again_repeats_nothing(site):
    offer = OfferFactory(stock=3)
    with signed_in(site) as page:
        for url, label, text in [
            (page_of(offer), "Restock:", "10"),
            ("/admin/shops/shop/add/", "Name:", "Once"),
        ]:
            page.goto(url)
            page.get_by_label(label).press_sequentially(text)
            page.get_by_role("button", name="Save", exact=True).dblclick(no_wait_after=True)
            page.wait_for_url(lambda address: url not in address)  # noqa: B023
            page.go_back()
            with page.expect_navigation():
                page.get_by_role("button", name="Save", exact=True).click()
    assert (Offer.objects.get().stock, Shop.objects.filter(name="Once").count()) == (13, 1)


def test_going_back_and_saving_again_does_not_undo_a_later_change(site):
    shop = ShopFactory()
    with signed_in(site) as page:
        page.goto(page_of(shop))
        page.get_by_label("Name:").press_sequentially("Mine")
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.locator(".messagelist")).to_contain_text("was changed")
        in_thread(Shop.objects.update, name="Theirs").result()
        page.go_back()
        with page.expect_navigation():
            page.get_by_role("button", name="Save", exact=True).click()
    assert Shop.objects.get().name == "Theirs"


def test_a_shop_is_picked_by_address_and_an_order_cancelled_on_a_phone(site):
    order = OrderFactory(offer__stock=0)
    wanted, _ = (ShopFactory(name="Kettle", address=each) for each in ["1 Quay", "2 Row"])
    with signed_in(site) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(page_of(order.offer))
        page.locator(".select2-selection").click()
        page.get_by_role("searchbox").last.fill("kettle")
        page.get_by_role("option", name="Kettle, 1 Quay").click()
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.locator(".messagelist")).to_contain_text("was changed")

        page.goto(page_of(order))
        page.get_by_role("button", name="Cancel order").click()
        page.get_by_role("button", name="Yes, I’m sure").click()
        expect(page.locator(".messagelist")).to_contain_text("Cancelled 1 order.")

        for url in ["/", "/api/shops/", "/api/docs/", page_of(order), page_of(wanted)]:
            page.goto(url)
            assert page.locator("meta[name=viewport]").count() == 1
            assert page.evaluate("document.documentElement.scrollWidth") == 390, url
    assert Offer.objects.values_list("shop", "stock").get() == (wanted.pk, 1)


def test_the_browsable_api_is_dark_only_in_dark_mode(site):
    with signed_in(site) as page:
        page.goto("/api/shops/")
        expect(page.locator("html")).to_have_css("filter", "none")
        page.emulate_media(color_scheme="dark")
        expect(page.locator("html")).to_have_css("filter", re.compile("invert"))
