"""Reads of a buyer's orders, which are not cached and so need a connection from the pool."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.error import HTTPError

import psycopg
import pytest

from shopsite.admission import LANE_WIDTH
from shopsite.postgresql.pool import POOL
from tests.servers import PostgresServer, RedisServer, wait_until
from tests.site.helpers import (
    SHOP,
    assert_admin_is_styled,
    assert_caches_and_invalidates,
    at_once,
    demo_site,
    is_cached,
    log_in,
)
from tests.topologies import PgBouncer

pytestmark = pytest.mark.own_servers


@pytest.fixture
def postgres():
    with PostgresServer() as postgres:
        yield postgres


@pytest.fixture
def site(postgres):
    with RedisServer() as redis, demo_site(DATABASE_URL=postgres.url, REDIS_URL=redis.url) as site:
        yield site


def read_orders(site):
    return site.request("/api/orders/", token=site.printed("Token"))


def statuses_of_a_crowd(site, size=32):
    return {response.status for response in at_once(size, lambda: read_orders(site))}


def outages_are_over(site):
    return site.output.count("The database is down") == site.output.count("The database is back")


def fill_pool(site, postgres):
    """Hold requests on a table lock, each with a connection of its own."""
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with (
        ThreadPoolExecutor(LANE_WIDTH) as threads,
        postgres.connect() as holder,
        holder.transaction(),
    ):
        holder.execute("LOCK shops_order")
        for _ in range(LANE_WIDTH):
            threads.submit(read_orders, site)
        wait_until(lambda: holder.execute(waiting).fetchone() >= (LANE_WIDTH,))


def test_no_request_fails_on_an_old_connection_after_a_restart(site, postgres):
    fill_pool(site, postgres)
    postgres.restart()
    assert read_orders(site).status == 200
    assert statuses_of_a_crowd(site) == {200}


def test_an_outage_is_a_quiet_503_and_ends_with_the_next_request(site, postgres):
    fetch = log_in(site)
    fill_pool(site, postgres)
    postgres.kill()
    response = read_orders(site)
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert statuses_of_a_crowd(site) == {503}
    with pytest.raises(HTTPError, match="503"):
        fetch("/admin/")
    time.sleep(3.5)  # By default, the pool would now not try again for another three seconds.
    postgres.start()
    assert read_orders(site).status == 200
    assert "Traceback" not in site.output
    assert site.output.count(" WARNING ") + site.output.count(" ERROR ") <= 4


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("freeze", "thaw")])
def test_requests_that_need_the_database_do_not_hold_every_thread(site, postgres, fault, cure):
    wait_until(lambda: is_cached(site))
    getattr(postgres, fault)()
    # If each waited for the pool, the last would be far past the client's time-out of 30 s.
    assert statuses_of_a_crowd(site, size=300) == {503}
    assert is_cached(site)

    getattr(postgres, cure)()
    if fault == "freeze":  # It is back once it has answered those that waited for it.
        wait_until(lambda: is_cached(site) and outages_are_over(site))
    assert statuses_of_a_crowd(site) == {200}


def test_a_query_that_hangs_ends_in_a_503(postgres, tmp_path):
    (tmp_path / "hasty.py").write_text(
        "from shopsite.settings import *\nSHOP_CACHE['DEADLINE_S'] = 2\n"
    )
    variables = {"DJANGO_SETTINGS_MODULE": "hasty", "PYTHONPATH": tmp_path}
    with (
        RedisServer() as redis,
        demo_site(DATABASE_URL=postgres.url, REDIS_URL=redis.url, **variables) as site,
    ):
        with postgres.connect() as holder, holder.transaction():
            holder.execute("LOCK shops_order")
            assert read_orders(site).status == 503
        postgres.freeze()
        assert read_orders(site).status == 503
        postgres.thaw()
        assert read_orders(site).status == 200

        slow = (
            "from django.db import connection; connection.cursor().execute('SELECT pg_sleep(2.2)')"
        )
        assert site.manage("shell", "-c", slow, check=False).returncode == 0


def test_with_no_connection_slot_left_a_worker_serves_on_those_that_it_has(site, postgres):
    assert read_orders(site).status == 200
    with ExitStack() as others, ThreadPoolExecutor(LANE_WIDTH) as threads:
        holder = others.enter_context(postgres.connect())
        with suppress(psycopg.OperationalError):
            while True:
                others.enter_context(postgres.connect())
        with holder.transaction():
            holder.execute("LOCK shops_order")
            reads = [threads.submit(read_orders, site) for _ in range(LANE_WIDTH)]
            time.sleep(POOL["timeout"] + 0.5)  # The pool gives up on those that got no connection.
        assert {read.result().status for read in reads} == {200}
        assert statuses_of_a_crowd(site) == {200}


def test_everything_works_behind_pgbouncer_in_transaction_mode(postgres):
    with (
        RedisServer() as redis,
        PgBouncer(postgres) as bouncer,
        demo_site(DATABASE_URL=bouncer.url, REDIS_URL=redis.url) as site,
    ):
        assert_caches_and_invalidates(site)
        assert_admin_is_styled(site)
        assert statuses_of_a_crowd(site) == {200}
        for command in ("warm_cache", "check_cache", "dumpdata"):
            site.manage(command)

        with postgres.connect() as elsewhere:
            elsewhere.execute("UPDATE shops_shop SET name = 'Direct'")
        wait_until(lambda: site.request(SHOP).json()["name"] == "Direct")
        assert "WARNING" not in site.output
