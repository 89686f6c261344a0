import re
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import CookieJar
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tests.servers import Site, wait_until

SHOP = "/api/shops/1/"


def demo_site(*args, **variables):
    return Site("--demo", "--workers=1", *args, **variables)


def is_cached(site):
    return "hit" in site.request(SHOP).headers["Cache-Status"]


def rename_shop(site, name):
    return site.request(SHOP, "PATCH", data={"name": name}, token=site.printed("Token"))


def assert_caches_and_invalidates(site):
    for name in ("Before", "After"):
        wait_until(lambda: is_cached(site))
        assert rename_shop(site, name).status == 200
        assert site.request(SHOP).json()["name"] == name


def at_once(count, function):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: function(), range(count)))


def log_in(site):
    """A function that fetches pages as the demo's admin."""
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))

    def fetch(path, form=None):
        with browser.open(site.url + path, form and urlencode(form).encode()) as response:
            return response.read().decode()

    csrf_token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', fetch("/admin/login/"))[1]
    login = {"username": site.printed("Username"), "password": site.printed("Password")}
    fetch("/admin/login/?next=/admin/", {**login, "csrfmiddlewaretoken": csrf_token})
    return fetch


def assert_admin_is_styled(site):
    page = log_in(site)("/admin/")
    assert "Log out" in page
    for path in re.findall(r'(?:href|src)="(/static/[^"]+)"', page):
        assert site.request(path).status == 200
    assert site.request("/static/admin/css/base.css").headers.get_content_type() == "text/css"
