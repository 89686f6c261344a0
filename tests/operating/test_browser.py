"""The admin in headless Chromium, against a served site with two workers."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from shops.cache.counting.reports import current_minute, minute_key, most_read_key
from shops.cache.operating.statistics import SOURCES
from shops.cache.reads import causes
from tests.factories import ShopFactory
from tests.operating.support import LIST, PAGE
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


@pytest.fixture
def site(site_settings, redis_server):
    with (
        Proxy(redis_server) as link,
        Site("--workers=2", **current_servers() | {"REDIS_URL": link.url}) as served,
    ):
        served.link = link
        yield served


def press(page, button, state):
    page.get_by_role("button", name=button).click()
    expect(page.locator(".cache-state")).to_have_text(state)


def test_an_operator_sees_and_steers_the_cache(admin_user, site):
    shop = ShopFactory(name="The Copper Kettle")
    with signed_in(site) as page:
        for _ in range(40):
            site.request(f"/api/shops/{shop.pk}/")
        page.get_by_role("link", name="Overview").click()
        reads = page.locator(".cache-declared tr", has_text="shops.Shop model").locator("td").nth(1)
        wait_until(lambda: page.reload() and reads.inner_text() == "40")
        assert page.locator(".cache-chart rect.memory").first.bounding_box()["height"] > 0

        headline = page.locator(".cache-verdict h1")
        in_light = colour(headline)
        page.emulate_media(color_scheme="dark")
        assert colour(headline) != in_light
        page.evaluate("document.documentElement.dataset.theme = 'light'")
        assert colour(headline) == in_light

        page.get_by_role("link", name=shop.name).click()
        press(page, "Invalidate cache", "Not cached")
        site.link.cut()
        page.goto(PAGE)
        expect(headline).to_contain_text("Redis is down")


def test_the_panels_buttons_keep_what_was_typed(admin_user, site, outsider):
    shop, doomed = ShopFactory.create_batch(2)
    database = outsider()
    with signed_in(site) as page:
        name, messages = page.get_by_label("Name:"), page.locator(".messagelist")
        page.goto(f"{LIST}{shop.pk}/change/")
        name.fill("Typed")
        press(page, "Warm cache", "Fresh")
        expect(messages).to_have_text("Warmed 1 shop.")
        press(page, "Invalidate cache", "Not cached")
        name.press("Enter")  # Saves, rather than press a cache button.
        expect(messages).to_contain_text("“Typed” was changed")

        page.goto(f"{LIST}{doomed.pk}/change/")
        name.fill("Typed")
        database.execute(f"DELETE FROM shops_shop WHERE id = {doomed.pk}")
        page.get_by_role("button", name="Warm cache").click()
        expect(messages).to_contain_text("Perhaps it was deleted?")
        page.context.clear_cookies(name="sessionid")
        page.get_by_role("button", name="Warm cache").click()
        expect(messages).to_contain_text("You are logged out")
        expect(name).to_have_value("Typed")


# The texts on the cache page or panel that leave the screen, or lie on another.
UNREADABLE = """() => {
  const boxes = [];
  const walker = document.createTreeWalker(
    document.querySelector(".cache-page, .cache-panel"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, range = document.createRange();
    range.selectNodeContents(node);
    if (node.data.trim() && node.parentElement.checkVisibility())
      for (const box of range.getClientRects()) boxes.push([box, node]);
  }
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  return boxes.filter(([box, node]) => box.left < 0 || box.right > innerWidth
    || boxes.some(([other, its]) => its !== node && overlap(box, other))).map(([, n]) => n.data);
}"""


def test_large_counts_and_long_names_stay_readable_at_any_width(admin_user, site, wiring, redis):
    shop = ShopFactory(name="W" * 100)
    site.request(f"/api/shops/{shop.pk}/")
    prefix, now, long_name = wiring.client.prefix, current_minute(), "a.long.module_" * 8
    redis.zadd(prefix + most_read_key("shops.Shop", now), {f"shops.Shop:{shop.pk}": 987_654_321})
    events = [*SOURCES, "stored", "refused", "error", f"cause {causes.unwatched('t' * 60, 'a.B')}"]
    for label in "shops.Shop", long_name:
        counts = {f"{label} {event}": 987_654_321 for event in events}
        redis.hset(prefix + minute_key(now), mapping=counts)
    with signed_in(site) as page:
        for url in PAGE, f"{LIST}{shop.pk}/change/":
            page.goto(url)
            expect(
                page.get_by_text("987,654,321" if url == PAGE else "Fresh").first
            ).to_be_visible()
            for width in 320, 390, 768, 1030, 1400:
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate(UNREADABLE) == [], (url, width)
                assert page.evaluate("document.documentElement.scrollWidth") == width
