"""Busy is not down: while PostgreSQL answers anybody, no old entry is served past P4."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from time import sleep

import psycopg
import pytest

from shops.cache.changes.catalog import CHANGE_TABLE
from shops.cache.engine.freshness import DUE_S
from shopsite.database import THREADS_PER_WORKER
from tests.faults.deployment import Deployment
from tests.faults.stage import at_once, source
from tests.servers import PostgresServer, RedisServer, manage, wait_until
from tests.soak.checker import P4_S
from tests.topologies import SlowToConnect

pytestmark = pytest.mark.own_servers

RENAME = "UPDATE shops_shop SET name = 'new' WHERE id = 1"
OTHERS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer("-cmax_connections=30") as server:
        yield server


@pytest.fixture(scope="module")
def link(postgres):
    with SlowToConnect(postgres) as link:
        yield link


@pytest.fixture(scope="module")
def served(link):
    with RedisServer() as redis, Deployment(link.url, redis) as site:
        yield site


@pytest.fixture
def site(served):
    served.cache_as("untouched", pk=2)
    served.cache_as("old")
    logged = len(served.output)
    yield served
    assert "The database is down" not in served.output[logged:]


@pytest.fixture
def outside(postgres):
    with postgres.connect() as connection:
        yield connection


def test_a_write_in_a_huge_transaction_is_seen_in_time(site, outside):
    with outside.transaction():
        for _ in range(300):  # Each is just small enough to be recorded row by row.
            outside.execute(
                "INSERT INTO shops_category (name) "
                "SELECT gen_random_uuid() FROM generate_series(1, 1000)"
            )
        outside.execute(RENAME)

    assert site.name_when_due() == "new"
    site.rename("newer")
    assert site.name() == "newer"
    site.wait_for_hit()


def test_a_locked_table_holds_up_only_what_must_be_loaded_from_it(site, outside):
    outside.execute(RENAME)
    with ThreadPoolExecutor() as threads:
        with outside.transaction():
            outside.execute("LOCK shops_shop")
            name = threads.submit(site.name_when_due)
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
            wait_until(lambda: name.done() or outside.execute(waiting).fetchall())
            assert (site.name(2), site.health()) == ("untouched", "ok")
        assert name.result() == "new"


def test_the_cache_is_bypassed_while_the_change_table_is_locked(site, outside):
    outside.execute(RENAME)
    with outside.transaction():
        outside.execute(f"LOCK {CHANGE_TABLE}")
        assert site.name_when_due() == "new"
        assert (source(site.get(2)), site.health()) == ("bypass", "busy")
    site.wait_for_hit(2)


@pytest.mark.parametrize("drain_has_its_connection", [True, False])
def test_answers_are_right_while_another_program_has_the_free_slots(
    postgres, site, outside, drain_has_its_connection
):
    if not drain_has_its_connection:
        its_own = f"SELECT pg_terminate_backend(pid, 5000) {OTHERS} AND application_name = %s"
        assert outside.execute(its_own, ["shopcache"]).fetchall() == [(True,)]
    with ExitStack() as hog:
        with suppress(psycopg.OperationalError):
            while True:  # Until the server's 30 are taken.
                hog.enter_context(postgres.connect())

        outside.execute(RENAME)
        assert site.name_when_due() == "new"
        site.rename("newer")
        assert at_once(site.name, [1, 2] * 8) == ["newer", "untouched"] * 8
        assert site.health() == ("ok" if drain_has_its_connection else "busy")
    site.wait_for_hit()


def test_a_slow_connect_is_slow_and_right(link, site, outside, monkeypatch):
    monkeypatch.setattr(link, "connect_s", 1.5)
    outside.execute(RENAME)
    link.cut()  # As after a lull, no connection is left.
    link.restore()
    sleep(P4_S)

    assert (site.name(), site.get(999_999).status) == ("new", 404)


@pytest.mark.parametrize("while_connecting", [False, True])
def test_a_process_that_was_stopped_does_not_take_that_for_a_hang(
    link, site, outside, while_connecting
):
    sleep(DUE_S)
    if while_connecting:
        link.cut()
        link.restore()
    link.black_hole()
    with ThreadPoolExecutor() as threads:
        threads.submit(site.get, 2)  # This starts a round.
        sleep(0.3)
        site.freeze()
        outside.execute(RENAME)
        sleep(P4_S + 0.5)
        site.thaw()
        name = threads.submit(site.name)
        sleep(0.4)  # As if the round's thread were the last to be given a core.
        link.restore()
        assert name.result() == "new"


def test_a_hang_that_ended_while_a_process_was_stopped_is_no_excuse(link, served, outside):
    served.cache_as("old")
    link.black_hole()
    wait_until(lambda: served.health() == "down")
    served.freeze()
    outside.execute(RENAME)
    sleep(P4_S)
    served.thaw()
    with ThreadPoolExecutor() as threads:
        name = threads.submit(served.name)
        sleep(0.4)
        link.restore()
        assert name.result() == "new"
    wait_until(lambda: served.health() == "ok")


def test_a_worker_holds_no_more_connections_than_its_pool_and_one(site, outside):
    def work(turn):
        site.rename(f"name {turn}", pk=1 + turn % 5)
        return site.get(1 + turn % 5).status, site.get(10_000 + turn).status

    held = []
    with ThreadPoolExecutor(32) as threads:
        turns = [threads.submit(work, turn) for turn in range(200)]
        while not all(turn.done() for turn in turns):
            held += outside.execute(f"SELECT count(*) {OTHERS}").fetchone()
            sleep(0.01)

    assert {turn.result() for turn in turns} == {(200, 404)}
    assert 3 < max(held) <= THREADS_PER_WORKER + 1


def test_a_role_that_owns_nothing_can_migrate_with_nothing_to_do_and_cache(link, site, outside):
    outside.execute(
        "CREATE ROLE app LOGIN; "
        "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app"
    )
    env = site.env | {"DATABASE_URL": link.url.replace("postgres@", "app@")}
    code = (
        "from shops.caches import shop_cache; Shop.objects.filter(pk=1).update(name='new');"
        "print(shop_cache.warm([1]))"
    )

    migrated = manage("migrate", env=env)
    warmed = manage("shell", "-v0", "-c", code, env=env)

    assert (migrated.stderr, warmed.stderr, warmed.stdout) == ("", "", "1\n")
    assert (site.name(), source(site.get(2))) == ("new", "memory")
