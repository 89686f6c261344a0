"""What docs/deployment.md tells an operator to do, done as it is written."""

import http.client
import shlex
import shutil
import signal
import ssl
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

import psycopg
import pytest

from tests.servers import HOST, MANAGE, PostgresServer, RedisServer, Site, is_alive, wait_until
from tests.site.helpers import (
    SHOP,
    Nginx,
    assert_caches_and_invalidates,
    demo_site,
    documented,
    is_cached,
    order,
    rename_shop,
)
from tests.topologies import Certificate

pytestmark = pytest.mark.own_servers


class DocumentedNginx(Nginx):
    def __init__(self, hosts):
        super().__init__()
        self.hosts, self.printed = hosts, hosts[0].printed
        self.certificate = Certificate(self.directory)
        if user := self.popen_options.get("user"):
            shutil.chown(self.certificate.key, user)
        self.write_config()

    def write_config(self, down=None):
        ours = {
            "listen 443": f"listen {HOST}:{self.port}",
            "/etc/ssl/shops.crt": self.certificate.path,
            "/etc/ssl/shops.key": self.certificate.key,
        }
        for number, host in enumerate(self.hosts, start=1):
            ours[f"10.0.0.{number}:8000"] = f"{HOST}:{host.port}{' down' * (host is down)}"
        config = documented("limit_req_zone")
        for theirs, value in ours.items():
            assert theirs in config
            config = config.replace(theirs, str(value))
        self.configure(config)

    def reload(self, down=None):
        old_workers = self.processes()[1:]
        self.write_config(down)
        self.process.send_signal(signal.SIGHUP)  # What `nginx -s reload` does.
        wait_until(lambda: not any(map(is_alive, old_workers)))

    def connect(self, timeout_s):
        context = ssl.create_default_context(cafile=self.certificate.path)
        return http.client.HTTPSConnection(HOST, self.port, timeout=timeout_s, context=context)


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as postgres:
        yield postgres


@pytest.fixture
def shared(postgres, request):
    """The variables that every host of one site has."""
    with RedisServer() as redis:
        database_url = postgres.create_database(request.node.name[:60])
        yield {"DATABASE_URL": database_url, "REDIS_URL": redis.url, "SECRET_KEY": "the same"}


@pytest.fixture
def proxy(shared):
    with (
        demo_site(SHOPSITE_HTTPS=1, **shared) as first,
        Site("--workers=1", SHOPSITE_HTTPS=1, **shared) as second,
        DocumentedNginx([first, second]) as proxy,
    ):
        yield proxy


@contextmanager
def traffic(*requests):
    """Repeats each request on a thread of its own, and gives the statuses so far."""
    statuses, stop = [], Event()

    def repeat(request):
        while not stop.wait(0.01):
            statuses.append(request().status)

    with ThreadPoolExecutor(len(requests)) as threads:
        callers = [threads.submit(repeat, request) for request in requests]
        try:
            yield statuses
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def wait_for_more(statuses):
    so_far = len(statuses)
    wait_until(lambda: len(statuses) > so_far + 20)


def test_a_rolling_restart_fails_no_read_and_no_write(proxy):
    def write():
        return proxy.request("/api/shops/2/", "PATCH", data={"sold": 1}, token=token)

    token = proxy.printed("Token")
    with traffic(lambda: proxy.request(SHOP), write) as statuses:
        for host in proxy.hosts:
            wait_for_more(statuses)
            proxy.reload(down=host)
            host.restart()
            assert host.request("/healthz").status == 200
            proxy.reload()
        wait_for_more(statuses)
    assert set(statuses) == {200}


def test_nginx_limits_only_logins_hides_a_dead_host_and_lets_nobody_choose_an_address(proxy):
    def log_in(**options):
        return proxy.request("/api/auth/login/", "POST", **options)

    wrong = {"username": "nobody", "password": "wrong"}
    forged = [log_in(data=wrong, headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(10)]
    assert [each.status for each in forged] == [400] * 9 + [429]
    assert f'ip_address: "{HOST}"' in "".join(host.output for host in proxy.hosts)

    for path in ("/api/auth/login/", "/api/auth/signup/", "/admin/login/"):
        wait_until(lambda path=path: b"nginx" in proxy.request(path).body)
    assert "limiting requests" in proxy.output

    proxy.hosts[1].kill()
    assert {proxy.request(SHOP).status for _ in range(40)} == {200}


def test_a_restored_backup_shows_from_the_first_read(shared):
    def run(commands):
        script = f'set -e; shopsite() {{ {shlex.join(map(str, MANAGE))} "$@"; }}\n{commands}'
        subprocess.run(["sh", "-c", script], env=site.env, cwd=site.directory, check=True)

    with demo_site(**shared) as site:
        rename_shop(site, "Backed up")
        run(documented("pg_dump"))
        rename_shop(site, "Lost")
        wait_until(lambda: is_cached(site))
        site.stop()
        run(documented("pg_restore"))
        site.start()
        assert site.request(SHOP).json()["name"] == "Backed up"
        assert_caches_and_invalidates(site)


def test_the_grants_are_enough_for_the_site_and_another_writer_needs_none_of_the_caches(shared):
    def as_role(name):
        return shared["DATABASE_URL"].replace("postgres@", f"{name}@")

    with demo_site(**shared) as demo:
        token = demo.printed("Token")
    with psycopg.connect(shared["DATABASE_URL"]) as owner:
        owner.execute("CREATE ROLE web LOGIN; CREATE ROLE other LOGIN")
        owner.execute(documented("GRANT"))
        owner.execute("GRANT UPDATE ON shops_shop TO other")
    with Site("--workers=1", **shared | {"DATABASE_URL": as_role("web")}) as site:
        site.printed = {"Token": token}.get
        assert_caches_and_invalidates(site)
        assert order(site).status == 201
        with psycopg.connect(as_role("other")) as other:
            other.execute("UPDATE shops_shop SET name = 'Elsewhere'")
        wait_until(lambda: site.request(SHOP).json()["name"] == "Elsewhere")
        assert "permission denied" not in site.output


@pytest.mark.timeout(400)  # It starts thirteen workers.
def test_three_cold_hosts_of_four_workers_fail_no_request_on_stock_postgresql(postgres, shared):
    def visit(number):
        host = hosts[number % 3]
        path = ["/api/shops/{}/", "/api/shops/?search={}", "/api/orders/"][number // 3 % 3]
        return host.request(path.format(number % 30 + 1), token=token).status

    with ExitStack() as stack, ThreadPoolExecutor(120) as threads:
        with demo_site(**shared) as demo:
            token = demo.printed("Token")
        hosts = [stack.enter_context(Site("--workers=4", **shared)) for _ in range(3)]
        statuses = Counter(threads.map(visit, range(720)))
        print(*(host.output for host in hosts))  # Shown if the test fails.
        assert statuses == {200: 720}
        assert [host.request("/healthz").json()["status"] for host in hosts] == ["ok"] * 3
        assert "too many clients" not in postgres.output
