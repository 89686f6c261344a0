"""P8. All but the last are on PostgreSQL."""

import signal
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest

from tests.faults.stage import at_once, is_unavailable, open_stage, seconds, source
from tests.servers import RedisServer, Site, wait_until
from tests.soak import faults

pytestmark = pytest.mark.own_servers

DOWN, BACK = "The database is down, so only cached entries are served", "The database is back."


@pytest.fixture(scope="module")
def shared_stage():
    """A writer of the soak that lost the database after a commit would drop every shop."""
    with open_stage("postgresql") as stage:
        stage.soak.run_until(lambda report: report.writes.total() > 50)
        with stage.soak.only_outside_writes():
            yield stage


@pytest.mark.parametrize(
    ("fault", "bound_s"), [(faults.postgresql_crashes, 3), (faults.postgresql_hangs, 10)]
)
def test_cached_shops_are_served_and_the_rest_is_a_503_until_it_is_back(stage, fault, bound_s):
    cached, invalidated, cold = stage.cached_shop(), stage.cached_shop(), stage.cold_shop()
    known_missing, unknown_missing = cold + 10_000, cold + 20_000
    stage.wait_for_hit(known_missing)
    assert stage.patch(invalidated).status == 200
    log = stage.watch_log()
    with fault(stage.rig):
        assert seconds(stage.get, cold) < bound_s
        assert all(map(is_unavailable, at_once(stage.get, [cold, invalidated, unknown_missing])))
        assert is_unavailable(stage.site.request(f"/api/shops/?ids={cached},{cold}"))
        assert is_unavailable(stage.patch(cold))
        for _ in range(5):  # Past P4's bound, which P8 overrides.
            assert (stage.name(cached), stage.get(known_missing).status) == ("old", 404)
            sleep(0.5)
        assert log() == [DOWN]

    assert stage.names_until_hit(invalidated) - {None} == {"new"}  # Thawing takes a moment.
    assert at_once(stage.name, [stage.cold_shop() for _ in range(8)]) == ["old"] * 8
    assert stage.patch(cached).status == 200
    assert stage.name(cached) == "new"
    stage.wait_for_hit(cold)
    stage.rename_outside(cold)
    assert stage.name_when_due(cold) == "new"
    assert [line for line in log() if line in (DOWN, BACK)] == [DOWN, BACK]


def test_no_request_fails_on_an_old_connection_after_a_restart(stage):
    written = stage.cached_shop()
    at_once(stage.get, range(30_000, 30_016))  # Opens several connections.
    with stage.soak.database_fault():
        stage.postgres.restart()
    assert at_once(stage.name, [stage.cold_shop() for _ in range(8)]) == ["old"] * 8
    assert stage.patch(written).status == 200
    assert stage.name(written) == "new"


@pytest.mark.parametrize("atomic", [False, True])
def test_a_write_that_loses_the_database_after_its_commit_returns_and_is_seen(stage, atomic):
    written = stage.cached_shop()
    with (
        stage.frozen("rename_and_freeze", written, atomic) as writer,
        faults.postgresql_crashes(stage.rig),
    ):
        writer.send_signal(signal.SIGCONT)
        assert writer.communicate()[0].strip() == "1"  # In a transaction, from its callback.
        assert is_unavailable(stage.get(written))
    assert stage.names_until_hit(written) - {None} == {"new"}


def test_a_slow_load_just_after_an_outage_is_not_taken_for_a_hang(stage):
    cold, log = stage.cold_shop(), stage.watch_log()
    with faults.postgresql_crashes(stage.rig):
        wait_until(lambda: is_unavailable(stage.get(cold)) and log())
    with ThreadPoolExecutor() as threads, stage.postgres.connect() as holder:
        with stage.soak.database_fault(), holder.transaction():
            holder.execute("LOCK shops_shop")
            name = threads.submit(stage.name, cold)
            sleep(0.5)
        assert name.result() == "old"


def test_uncached_requests_do_not_hold_up_cached_ones_while_it_hangs(stage):
    cached, log = stage.cached_shop(), stage.watch_log()
    with faults.postgresql_hangs(stage.rig), ThreadPoolExecutor(200) as threads:
        wait_until(lambda: stage.name(cached) and log())
        crowd = threads.map(stage.get, range(40_000, 40_200))
        # If each held one of the 8 threads for even a quarter of a second, this would take 6 s.
        assert seconds(stage.name, cached) < 3
        assert all(map(is_unavailable, crowd))


@pytest.mark.parametrize("fault", [faults.postgresql_crashes, faults.postgresql_hangs])
def test_a_worker_started_meanwhile_serves_what_redis_holds(stage, fault):
    cached, cold = stage.cached_shop(), stage.cold_shop()
    with fault(stage.rig), stage.new_site() as site:
        assert wait_until(lambda: stage.get(cached, site).status == 200)
        assert stage.name(cached, site) == "old"
        assert is_unavailable(stage.get(cold, site))


def test_an_expired_entry_is_served_only_until_its_grace_ends(stage):
    within, past = stage.cold_shop(), stage.cold_shop()
    stage.run("warm", [within], {"LIFETIME_S": 0.01})
    stage.run("warm", [past], {"LIFETIME_S": 0.01, "GRACE_S": 0.5})
    log = stage.watch_log()
    with faults.postgresql_crashes(stage.rig):
        wait_until(lambda: not stage.entry_key(past))
        wait_until(lambda: source(stage.get(within)) == "stale")
        assert is_unavailable(stage.get(past))
        assert stage.name(within) == "old"
        assert DOWN in wait_until(log)
    stage.wait_for_hit(within)


def test_cached_shops_are_served_again_if_redis_returns_first(stage):
    pk = stage.cached_shop()
    with faults.postgresql_crashes(stage.rig):
        stage.link.cut()
        wait_until(lambda: is_unavailable(stage.get(pk)))
        stage.link.restore()
        wait_until(lambda: stage.get(pk).status == 200, timeout_s=15)
        assert stage.name(pk) == "old"


def test_loads_that_fail_on_a_live_database_are_errors_and_never_false_404s(stage):
    cold = stage.cold_shop()
    with stage.soak.database_fault(), stage.column_is_renamed("shops_shop", "area"):
        assert all(stage.get(cold).status >= 500 for _ in range(10))
    assert stage.names_until_hit(cold) == {"old"}


def test_cached_shops_are_served_while_a_sqlite_file_cannot_be_opened(tmp_path):
    file, aside = tmp_path / "db.sqlite3", tmp_path / "aside"
    with RedisServer() as redis:
        site = Site("--workers=1", DATABASE_URL=f"sqlite:///{file}", REDIS_URL=redis.url)
        for command in (["migrate"], ["loaddata", "shops"], ["warm_cache", 1]):
            site.manage(*command)
        file.rename(aside)
        file.mkdir()
        with site:
            wait_until(lambda: site.request("/api/shops/1/").status == 200)
            assert is_unavailable(site.request("/api/shops/2/"))
            file.rmdir()
            aside.rename(file)
            assert site.request("/api/shops/2/").status == 200
