"""The site under other servers, each of which reads a shop while it loads, most before a fork."""

import re
import sys
from contextlib import ExitStack

import pytest
from celery import Celery

from tests.servers import HOST, ROOT, PostgresServer, RedisServer, Site, find_program, wait_until
from tests.site.helpers import MANUAL, SHOP, at_once, demo_site, is_cached, rename_shop

pytestmark = pytest.mark.own_servers

ADDRESSES = {
    "gunicorn": "--bind={host}:{port}",
    "uwsgi": "--http-socket={host}:{port} --need-app --virtualenv=" + sys.prefix,
    "granian": "--host={host} --port={port}",
    "uvicorn": "--host={host} --port={port}",
}
COMMANDS = {name: re.search(rf"\| `({name} --[^`]+)`", MANUAL)[1] for name in ADDRESSES}
COMMANDS["uwsgi without threads"] = COMMANDS["uwsgi"].replace(" --threads=7 --lazy-apps", "")
READ_AT_IMPORT = """
from shopsite.{interface} import application
from shops.caches import shop_cache
from shops.models import Shop

if "{interface}" == "wsgi":  # Django allows no query in the event loop that loads an ASGI site.
    assert shop_cache.get(1).body and Shop.objects.exists()
"""
TASKS = """
import os
import django
from celery import Celery
import shopsite

django.setup()
from shops.caches import shop_cache
from shops.models import Shop

shop_cache.get(1)
app = Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])

@app.task(name="read")
def read():
    entry = shop_cache.get(1)
    return entry.data["name"], entry.source

@app.task(name="rename")
def rename(name):
    Shop.objects.filter(pk=1).update(name=name)
"""


class OtherServer(Site):
    def __init__(self, command, **variables):
        super().__init__(**variables)
        self.env["PYTHONPATH"] = f"{ROOT}:{self.directory}"
        self.line = command.replace("shopsite.", "early_")
        for interface in ("wsgi", "asgi"):
            module = READ_AT_IMPORT.format(interface=interface)
            (self.directory / f"early_{interface}.py").write_text(module)

    def command(self):
        program, *options = self.line.split()
        address = ADDRESSES[program].format(host=HOST, port=self.port).split()
        return [find_program(program), *address, *options]


class OtherServerLeftAlone(OtherServer):
    def is_ready(self):
        return True  # Asking would be a request.


class CeleryWorker(Site):
    def command(self):
        (self.directory / "tasks.py").write_text(TASKS)
        options = "-m celery -A tasks worker --pool=prefork --concurrency=2 --without-mingle"
        return [sys.executable, *options.split()]

    def is_ready(self):
        return True  # Tasks wait for it.


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as postgres:
        yield postgres


@pytest.fixture(scope="module")
def shared(postgres):
    """The variables of a site with sample data and no server running, and its admin's token."""
    with RedisServer() as redis:
        variables = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url, "SECRET_KEY": "one"}
        with demo_site(**variables) as demo:
            token = demo.printed("Token")
        yield variables, token


def run(postgres, statement):
    with postgres.connect() as connection:
        return connection.execute(statement).fetchone()[0]


def add_an_overdue_order(postgres):
    """Returns a function that says whether it has expired."""
    number = run(
        postgres,
        "INSERT INTO shops_order (offer_id, buyer_id, quantity, price, status, created_at, pay_by) "
        "VALUES (1, 1, 1, 1, 'placed', now(), now()) RETURNING id",
    )
    return lambda: run(postgres, f"SELECT status = 'expired' FROM shops_order WHERE id = {number}")


@pytest.mark.parametrize("kind", COMMANDS)
def test_every_worker_reads_each_write_and_orders_expire(postgres, shared, kind):
    def names():
        return set(at_once(16, lambda: site.request(SHOP).json()["name"]))

    variables, token = shared
    has_expired = add_an_overdue_order(postgres)
    with OtherServer(COMMANDS[kind], **variables) as site:
        site.printed = {"Token": token}.get
        for name in ("First", "Second", "Third"):
            wait_until(lambda: all(at_once(16, lambda: is_cached(site))))
            assert rename_shop(site, name).status == 200
            assert names() == {name}
        run(postgres, "UPDATE shops_shop SET name = 'Outside' RETURNING 1")
        wait_until(lambda: names() == {"Outside"})
        assert set(at_once(32, lambda: site.request("/api/orders/", token=token).status)) == {200}
        wait_until(has_expired)
        assert not re.search("Traceback|ERROR", site.output)


@pytest.mark.parametrize("kind", ["gunicorn", "uvicorn"])
def test_an_order_that_fell_due_with_no_server_running_expires_once_one_starts(
    postgres, shared, kind
):
    has_expired = add_an_overdue_order(postgres)
    with OtherServerLeftAlone(COMMANDS[kind], **shared[0]):
        wait_until(has_expired, timeout_s=60)


def test_a_celery_worker_and_the_site_read_each_others_writes(shared):
    def task(name, *args):
        return client.send_task(name, args).get(timeout=60)

    variables, token = shared
    with ExitStack() as stack:
        site = stack.enter_context(Site("--workers=1", **variables))
        site.printed = {"Token": token}.get
        stack.enter_context(CeleryWorker(PYTHONPATH=ROOT, **variables))
        url = variables["REDIS_URL"]
        client = stack.enter_context(Celery(broker=url, backend=url, fixups=[]))
        for name in ("First", "Second"):
            wait_until(lambda: task("read")[1] == "memory", timeout_s=60)
            rename_shop(site, name)
            assert {task("read")[0] for _ in range(4)} == {name}
            wait_until(lambda: is_cached(site))
            task("rename", f"{name}, by a task")
            assert site.request(SHOP).json()["name"] == f"{name}, by a task"
