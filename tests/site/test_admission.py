"""Hits do not queue. Each test holds work up for as long as it likes, and reads meanwhile."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import count

import pytest

from shopsite.admission import LANE_WIDTH, SMALL_BODY_BYTES, THREADS
from shopsite.database import POOL_SIZE
from shopsite.lanes import MAX_ASIDE
from tests.servers import PostgresServer, RedisServer, wait_until
from tests.site.helpers import at_once, demo_site, is_cached, order, rename_shop, stalled_uploads

pytestmark = pytest.mark.own_servers

BUYERS = 200
CACHED_SEARCH = "/api/shops/?search=tea"
FRONT_END = "https://app.example.com"
# No hold-up ends by a time-out, so a request that queued behind one would never be answered.
PATIENT_SETTINGS = """
from shopsite.settings import *
SHOP_CACHE["DEADLINE_S"] = 600
"""
# A search that is slow for as long as the test holds this lock.
HOLD_SEARCHES = "SELECT pg_advisory_xact_lock(1)"
SLOW_SEARCH = """
from django.db import connection

def slow_search(get_response):
    def middleware(request):
        if request.GET.get("search") == "slow":
            connection.cursor().execute("SELECT pg_advisory_xact_lock_shared(1)")
        return get_response(request)
    return middleware

MIDDLEWARE += ["patient.slow_search"]
"""
COUNT_BUYERS = """
from django.http import HttpResponse

def count_buyers(get_response):
    from shops.orders.buying import _batches
    def middleware(request):
        if request.path == "/waiting/":
            return HttpResponse(_batches.waiting(1))
        return get_response(request)
    return middleware

MIDDLEWARE += ["patient.count_buyers"]
"""
HOLD_THE_SHOP = "SELECT FROM shops_shop WHERE id = 1 FOR UPDATE"
HOLD_THE_OFFER = "SELECT FROM shops_offer WHERE id = 1 FOR UPDATE"
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as postgres:
        yield postgres


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    (folder / "patient.py").write_text(PATIENT_SETTINGS + SLOW_SEARCH + COUNT_BUYERS)
    variables = {
        "DJANGO_SETTINGS_MODULE": "patient",
        "PYTHONPATH": folder,
        "DATABASE_URL": postgres.url,
        "CORS_ORIGINS": FRONT_END,
    }
    with RedisServer() as redis, demo_site(REDIS_URL=redis.url, **variables) as site:
        yield site


@pytest.fixture(autouse=True)
def _a_cached_shop_and_a_full_stock(site, postgres):
    ask(postgres, f"UPDATE shops_offer SET stock = {BUYERS}, limit_per_buyer = NULL RETURNING 1")
    wait_until(lambda: is_cached(site))


def ask(postgres, query):
    with postgres.connect() as connection:
        return connection.execute(query).fetchone()[0]


@contextmanager
def held_up(postgres, lock, count, request):
    """Sends that many requests while it holds the lock, and gives their futures."""
    with ThreadPoolExecutor(count) as threads, postgres.connect() as holder, holder.transaction():
        holder.execute(lock)
        yield [threads.submit(request) for _ in range(count)]


def wait_for_blocked_queries(postgres, count):
    wait_until(lambda: ask(postgres, "SELECT count(*) FROM pg_locks WHERE NOT granted") >= count)


def search(site, word="cafe"):
    return site.request(f"/api/shops/?search={word}", headers={"Origin": FRONT_END})


def assert_a_hit_and_a_miss_are_answered(site, shop):
    assert is_cached(site)
    miss = site.request(f"/api/shops/{shop}/")
    assert (miss.status, "hit" in miss.headers["Cache-Status"]) == (200, False)


def test_a_sale_that_the_database_keeps_up_with_refuses_nobody(site, postgres):
    assert [each.status for each in at_once(BUYERS, lambda: order(site))] == [201] * BUYERS
    assert ask(postgres, "SELECT stock FROM shops_offer WHERE id = 1") == 0


def test_buyers_of_a_locked_offer_hold_up_nobody_else_and_are_told_to_retry(site, postgres):
    with held_up(postgres, HOLD_THE_OFFER, BUYERS, lambda: order(site)) as buyers:
        wait_for_blocked_queries(postgres, 1)
        assert_a_hit_and_a_miss_are_answered(site, shop=2)
        assert rename_shop(site, "Meanwhile").status == search(site).status == 200
        answered = as_completed(buyers, timeout=30)
        refused = [next(answered).result() for _ in range(BUYERS - LANE_WIDTH - MAX_ASIDE)]
    assert {(each.status, each.headers["Retry-After"]) for each in refused} == {(503, "1")}
    assert site.output.count("requests that get no turn") == 1
    sold = sum(each.result().status == 201 for each in buyers)
    assert ask(postgres, "SELECT stock FROM shops_offer WHERE id = 1") == BUYERS - sold < BUYERS


def test_buyers_who_wait_together_hold_no_connection_and_no_place(site, postgres):
    crowd = 3 * POOL_SIZE
    last_order = ask(postgres, "SELECT coalesce(max(id), 0) FROM shops_order")
    with held_up(postgres, HOLD_THE_OFFER, crowd, lambda: order(site)) as buyers:
        wait_until(lambda: site.request("/waiting/").json() == crowd)
        assert_a_hit_and_a_miss_are_answered(site, shop=7)
        assert site.request("/api/offers/999/orders/", "POST").status == 401  # In the same lane.
        assert ask(postgres, CONNECTIONS) - 2 <= POOL_SIZE + 1
    assert len({each.result().json()["id"] for each in buyers}) == crowd
    transactions = f"SELECT count(DISTINCT xmin::text) FROM shops_order WHERE id > {last_order}"
    assert ask(postgres, transactions) == 1


def test_misses_of_a_locked_table_hold_up_no_hit_and_no_probe(site, postgres):
    wait_until(lambda: is_cached(site, CACHED_SEARCH))
    ids = count(1000)

    def miss():
        return site.request(f"/api/shops/{next(ids)}/")

    with held_up(postgres, "LOCK shops_shop", 30, miss) as misses:
        wait_for_blocked_queries(postgres, POOL_SIZE - 1)
        assert is_cached(site)
        assert is_cached(site, CACHED_SEARCH)
        assert site.request("/healthz").status == 200
        assert sum(each.done() for each in misses) < LANE_WIDTH


def test_slow_searches_hold_up_nobody_else_and_a_front_end_can_read_the_refusal(site, postgres):
    wait_until(lambda: is_cached(site, CACHED_SEARCH))
    with held_up(postgres, HOLD_SEARCHES, 20, lambda: search(site, "slow")) as searches:
        wait_for_blocked_queries(postgres, LANE_WIDTH)
        assert all(at_once(20, lambda: is_cached(site, CACHED_SEARCH)))
        assert_a_hit_and_a_miss_are_answered(site, shop=3)
        assert order(site).status == 201
        answered = as_completed(searches, timeout=30)
        refusal, *_ = [next(answered).result() for _ in range(20 - LANE_WIDTH)]
    assert (refusal.status, refusal.json()["code"]) == (503, "unavailable")
    assert refusal.headers["Access-Control-Allow-Origin"] == FRONT_END
    assert sum(each.result().status == 200 for each in searches) == LANE_WIDTH


def test_with_every_lane_stuck_a_miss_finds_a_connection_within_the_workers_share(site, postgres):
    with (
        held_up(postgres, HOLD_SEARCHES, 20, lambda: search(site, "slow")),
        held_up(postgres, HOLD_THE_SHOP, 20, lambda: rename_shop(site, "Later")),
    ):
        wait_for_blocked_queries(postgres, THREADS)
        assert_a_hit_and_a_miss_are_answered(site, shop=4)
        assert ask(postgres, CONNECTIONS) - 3 <= POOL_SIZE + 1


@pytest.mark.parametrize(("length", "shop"), [(100, 5), (SMALL_BODY_BYTES + 1, 6)])
def test_stalled_uploads_hold_up_nobody_else(site, length, shop):
    with stalled_uploads(site, 50, length):
        assert_a_hit_and_a_miss_are_answered(site, shop)
        assert rename_shop(site, "Meanwhile").status == search(site).status == 200
    assert order(site).status == 201
    assert "Traceback" not in site.output


def test_a_search_that_was_a_hit_and_is_now_slow_holds_up_no_other_hit(site, postgres):
    wait_until(lambda: "hit" in search(site, "slow").headers["Cache-Status"])
    with held_up(postgres, HOLD_SEARCHES, 20, lambda: search(site, "slow")):
        wait_for_blocked_queries(postgres, POOL_SIZE)
        assert is_cached(site)


def test_an_upload_that_resumes_is_answered(site):
    rest = b'"username": "admin", "password": "%b"}' % site.printed("Password").encode()
    with stalled_uploads(site, 1, 1 + len(rest)) as (link,):
        assert is_cached(site)
        link.sendall(rest)
        assert link.recv(12) == b"HTTP/1.1 200"


def test_without_a_pool_a_crowd_of_buyers_gets_no_further_threads_to_connect_on(tmp_path):
    persistent = 'DATABASES["default"]["CONN_MAX_AGE"] = 600'
    (tmp_path / "unpooled.py").write_text(PATIENT_SETTINGS + persistent)
    variables = {"DJANGO_SETTINGS_MODULE": "unpooled", "PYTHONPATH": tmp_path}
    with (
        PostgresServer() as postgres,
        RedisServer() as redis,
        demo_site(DATABASE_URL=postgres.url, REDIS_URL=redis.url, **variables) as site,
        held_up(postgres, HOLD_THE_OFFER, LANE_WIDTH + 1, lambda: order(site)) as buyers,
    ):
        assert next(as_completed(buyers, timeout=30)).result().status == 503
