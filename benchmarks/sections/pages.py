"""Lists and admin pages, one request at a time, in ms.

A list's baseline is the same view with no cache. An admin page's is Django's own list of users.
"""

from benchmarks import client
from benchmarks.names import METRICS_TOKEN, NO_CACHE, OURS
from benchmarks.report import absolute, compare

A_SHOP, RESULTS = b'"name":"Shop ', b'"results":[{'
LISTS = {
    "/api/shops/": A_SHOP,
    "/api/shops/?category=category+1&ordering=-rating": A_SHOP,
    "/api/shops/?area=Area+1": A_SHOP,
    "/api/shops/?search=shop+777": A_SHOP,
    "/api/shops/?search=nowhere": b'"results":[]',
    "/api/categories/": RESULTS,
    "/api/shops/1/offers/": RESULTS,
    "/api/orders/": RESULTS,
}
ADMIN_PAGES = [
    "/admin/",
    "/admin/shopcache/overview/",
    "/admin/shops/shop/",
    "/admin/shops/shop/?q=777",
    "/admin/shops/shop/1/change/",
    "/admin/shops/category/",
    "/admin/shops/category/1/change/",
    "/admin/shops/offer/",
    "/admin/shops/offer/1/change/",
    "/admin/shops/order/",
    "/admin/shops/order/1/change/",
]


def run(lab):
    for contender in (lab[OURS], lab[NO_CACHE]):
        client.play(contender.site, [client.order(contender.job("seed.offer", 1), buyer=1)])
    for path, expected in LISTS.items():
        requests = [client.request(path, expected, user=1 if "orders" in path else None)] * 3
        times = lab.one_at_a_time([OURS, NO_CACHE], lambda _, same=requests: same)
        yield row(path, times[OURS], times[NO_CACHE])

    cookie = {"Cookie": lab[OURS].job("seed.admin_cookie")}

    def admin_page(path):
        requests = [client.request(path, b"Log out", headers=cookie)] * 3
        return lab.one_at_a_time([OURS], lambda _: requests)[OURS]

    users = admin_page("/admin/auth/user/")
    for path in ADMIN_PAGES:
        yield row(path, admin_page(path), users)
    for path in ("/healthz", "/metrics"):
        requests = [client.request(path, headers={"Authorization": f"Bearer {METRICS_TOKEN}"})] * 3
        yield absolute(f"`{path}`", lab.one_at_a_time([OURS], lambda _, same=requests: same))


def row(path, ours, baseline):
    return compare(f"`{path}`", {OURS: ours, "baseline": baseline})
