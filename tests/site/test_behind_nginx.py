"""The demo behind real nginx, which compresses, and stores whatever it is allowed to."""

import gzip
import json
import subprocess

import pytest

from tests.servers import HOST, find_program
from tests.site.helpers import SHOP, Nginx, demo_site

pytestmark = pytest.mark.own_servers

FRONT_END = "https://app.example.com"
GZIP = {"Accept-Encoding": "gzip"}
CACHING = """
gzip on; gzip_types application/json; gzip_min_length 1;
proxy_cache_path cache keys_zone=all:1m;
server {{
    listen {address};
    location / {{
        proxy_pass {upstream};
        proxy_set_header Host $http_host;
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        proxy_cache all;
        proxy_cache_valid any 10m;
        add_header X-Proxy-Cache $upstream_cache_status;
    }}
}}
"""


@pytest.fixture(scope="module")
def site():
    with demo_site(CORS_ORIGINS=f"{FRONT_END}/", SHOPSITE_PROXIES=1) as site:
        yield site


@pytest.fixture(scope="module")
def proxy(site):
    proxy = Nginx()
    proxy.configure(CACHING.format(address=f"{HOST}:{proxy.port}", upstream=site.url))
    with proxy:
        for expected in ["MISS", "HIT"]:  # So the tests below are not passed by an idle cache.
            assert proxy.request("/static/admin/css/base.css").headers["X-Proxy-Cache"] == expected
        yield proxy


def curl(url, *options, **run):
    command = [find_program("curl"), "-s", "-o", "/dev/null", "-w", "%{http_code}", *options, url]
    return int(subprocess.run(command, capture_output=True, text=True, **run).stdout)


def test_a_buyers_orders_do_not_go_to_the_next_caller(proxy):
    credentials = {"username": "ann", "password": "three blue kettles"}
    token = proxy.request("/api/auth/signup/", "POST", data=credentials).json()["token"]
    placed = proxy.request("/api/offers/1/orders/", "POST", data={"quantity": 1}, token=token)
    for url in ["/api/orders/", placed.headers["Location"]]:
        assert proxy.request(url, token=token).status == 200
        assert proxy.request(url).status == 401


def test_a_change_shows_at_once_and_the_proxys_weak_etag_is_accepted(site, proxy):
    def rename(name, tag):
        options = {"data": {"name": name}, "token": site.printed("Token")}
        return proxy.request(SHOP, "PATCH", headers={"If-Match": tag}, **options).status

    tag = proxy.request(SHOP, headers=GZIP).headers["ETag"]
    assert tag.startswith("W/")
    assert site.request(SHOP, headers={"If-None-Match": tag}).status == 304
    assert [rename("New", tag), rename("Newer", tag)] == [200, 412]
    assert json.loads(gzip.decompress(proxy.request(SHOP, headers=GZIP).body))["name"] == "New"


@pytest.mark.parametrize("protocol", ["--http1.1", "--http2-prior-knowledge"])
def test_a_streamed_patch_is_refused_rather_than_ignored(site, protocol):
    headers = [
        f"-HAuthorization: Token {site.printed('Token')}",
        "-HContent-Type: application/json",
    ]
    options = [protocol, "-XPATCH", "-T-", *headers]
    assert curl(site.url + SHOP, *options, input='{"name": "Streamed"}') == 411


def test_wrong_passwords_lock_out_one_caller_and_not_the_proxy(site, proxy):
    def log_in(source, password):
        url = f"http://{HOST}:{proxy.port}/api/auth/login/"
        return curl(url, "--interface", source, "-d", f"username=admin&password={password}")

    assert [log_in("127.0.0.2", "wrong") for _ in range(10)] == [400] * 9 + [429]
    assert log_in("127.0.0.3", site.printed("Password")) == 200
    assert 'Locking out {ip_address: "127.0.0.2"' in site.output


def test_only_a_listed_front_end_may_call_the_api(proxy):
    def preflight(origin, path=SHOP):
        headers = {"Origin": origin, "Access-Control-Request-Method": "PATCH"}
        return proxy.request(path, "OPTIONS", headers=headers).headers

    allowed = preflight(FRONT_END)
    assert allowed["Access-Control-Allow-Origin"] == FRONT_END
    for header in ["authorization", "if-match", "if-none-match", "idempotency-key"]:
        assert header in allowed["Access-Control-Allow-Headers"]
    read = proxy.request(SHOP, headers={"Origin": FRONT_END}).headers
    assert "ETag" in read["Access-Control-Expose-Headers"]
    assert "Access-Control-Allow-Origin" not in preflight("https://other.example.com")
    assert "Access-Control-Allow-Origin" not in preflight(FRONT_END, "/admin/login/")
