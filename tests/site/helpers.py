import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.cookiejar import CookieJar
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tests.servers import HOST, ROOT, Server, Site, find_program, wait_until

SHOP = "/api/shops/1/"
MANUAL = (ROOT / "docs/deployment.md").read_text()


def documented(beginning):
    """The manual's block of code that begins so."""
    return re.search(rf"```\w*\n({re.escape(beginning)}[^`]+)", MANUAL)[1]


class Nginx(Server):
    refuses_root = True
    connect, request = Site.connect, Site.request

    def __init__(self):
        self.program = find_program("nginx")
        super().__init__()

    def configure(self, http_block):
        (self.directory / "nginx.conf").write_text(
            "daemon off; pid nginx.pid; events {} http { access_log off;"
            "client_body_temp_path body; proxy_temp_path proxy;"
            "fastcgi_temp_path unused; scgi_temp_path unused; uwsgi_temp_path unused;"
            f"{http_block} }}"
        )

    def command(self):
        return [self.program, "-p", self.directory, "-c", "nginx.conf", "-e", "stderr"]


def demo_site(*args, **variables):
    return Site("--demo", "--workers=1", *args, **variables)


def is_cached(site, path=SHOP, **options):
    return "hit" in site.request(path, **options).headers["Cache-Status"]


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


def order(site, offer=1, **options):
    options = {"token": site.printed("Token"), "data": {"quantity": 1}} | options
    return site.request(f"/api/offers/{offer}/orders/", "POST", **options)


@contextmanager
def stalled_uploads(site, count, length=100):
    """Connections that have each sent the first byte of a login."""
    head = (
        f"POST /api/auth/login/ HTTP/1.1\r\nHost: {HOST}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{{"
    )
    with ExitStack() as stack:
        links = [stack.enter_context(socket.socket()) for _ in range(count)]
        for link in links:
            link.connect((HOST, site.port))
            link.sendall(head.encode())
        yield links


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
