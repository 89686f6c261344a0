"""The admin in headless Chromium, against a served site with two workers."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.factories import ShopFactory
from tests.servers import Proxy, Site, current_servers, find_program, wait_until

expect.set_options(timeout=30_000)


@contextmanager
def signed_in(site):
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        page = browser.new_page(base_url=site.url)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("response", lambda got: got.status < 400 or problems.append(got.url))
        page.route("**/favicon.ico", lambda route: route.fulfill())
        page.goto("/admin/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill("password")
        page.get_by_role("button", name="Log in").click()
        yield page
    assert not problems


def colour(locator):
    return locator.evaluate("element => getComputedStyle(element).color")


def test_an_operator_sees_and_steers_the_cache(admin_user, redis_server):
    shop = ShopFactory(name="The Copper Kettle")
    with (
        Proxy(redis_server) as link,
        Site("--workers=2", **current_servers() | {"REDIS_URL": link.url}) as site,
        signed_in(site) as page,
    ):
        for _ in range(40):
            site.request(f"/api/shops/{shop.pk}/")
        page.get_by_role("link", name="Overview").click()
        figures, headline = page.locator(".cache-figures"), page.locator(".cache-verdict h1")
        wait_until(lambda: page.reload() and "Reads\n40\n" in figures.inner_text())
        assert page.locator(".cache-chart rect.memory").first.bounding_box()["height"] > 0

        in_light = colour(headline)
        page.emulate_media(color_scheme="dark")
        assert colour(headline) != in_light
        page.evaluate("document.documentElement.dataset.theme = 'light'")
        assert colour(headline) == in_light
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 400

        page.get_by_role("link", name=shop.name).click()
        page.get_by_role("button", name="Invalidate cache").click()
        expect(page.locator(".cache-state")).to_have_text("Not cached")
        page.get_by_role("button", name="Warm cache").click()
        expect(page.locator(".cache-state")).to_have_text("Fresh")
        page.get_by_label("Name:").press("Enter")  # Saves, rather than press a cache button.
        expect(page.locator(".messagelist")).to_contain_text("was changed")

        link.cut()
        page.goto("/admin/shopcache/overview/")
        expect(headline).to_contain_text("Redis is down")
