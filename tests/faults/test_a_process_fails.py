"""P4, P2 and P9, when one process is killed, frozen, cut off or runs other code."""

import shutil
import signal
import sys
from time import monotonic

import pytest

from shops.cache.changes.catalog import CHANGE_TABLE
from tests.faults.stage import at_once, source
from tests.servers import HOST, ROOT, free_port
from tests.soak.checker import P4_S


def test_a_write_by_another_service_is_seen_in_time(stage):
    pk = stage.cached_shop()
    with stage.soak.only_outside_writes():
        stage.rename_outside(pk)
        assert stage.name_when_due(pk) == "new"


def test_the_write_of_a_writer_killed_just_after_its_commit_is_seen_in_time(stage):
    pk = stage.cached_shop()
    with stage.soak.only_outside_writes(), stage.start("rename_and_die", pk) as writer:
        assert writer.wait() == -signal.SIGKILL
        assert stage.name_when_due(pk) == "new"


def test_the_write_of_a_writer_that_cannot_reach_redis_is_seen_in_time(stage):
    pk = stage.cached_shop()
    with stage.soak.only_outside_writes():
        assert stage.run("rename", pk, redis_url=f"redis://{HOST}:{free_port()}") == "1"
        assert stage.name_when_due(pk) == "new"


def test_a_drain_that_fails_on_a_live_database_is_no_excuse_for_old_answers(stage):
    pk, log = stage.cached_shop(), stage.watch_log()
    with stage.soak.only_outside_writes(), stage.column_is_renamed(CHANGE_TABLE, "id"):
        stage.soak.run_for(0.5)  # A writer whose drain fails would invalidate its table.
        assert stage.name(pk) == "old"
        stage.rename_outside(pk)
        assert stage.name_when_due(pk) == "new"
        assert "The cache is bypassed, since it could miss writes" in log()


@pytest.mark.parametrize("cut_off", ["cut", "black_hole"])
def test_a_reader_that_is_cut_off_does_not_trust_its_memory(stage, cut_off):
    pk = stage.cached_shop()
    getattr(stage.link, cut_off)()
    stage.run("rename", pk)
    response = stage.get(pk)
    stage.link.restore()
    assert (response.json()["name"], source(response)) == ("new", "bypass")
    assert stage.names_until_hit(pk) == {"new"}


def test_the_others_go_on_caching_while_one_process_is_cut_off(stage):
    stage.rig.link.cut()
    stage.soak.run_until(lambda report: report.reads_by_process[0]["bypass"])
    since = monotonic()
    stage.soak.run_for(P4_S + 0.5)
    report = stage.soak.run_until(lambda report: report.reads_by_process[1]["memory"])
    stage.rig.link.restore()
    assert set(report.reads_by_process[0]) <= {"bypass"}
    assert stage.soak.report(since).writes["P4"]


def test_a_killed_rebuilder_is_replaced_in_time(stage):
    pk = stage.cold_shop()
    with stage.frozen("freeze_while_rebuilding", pk) as rebuilder, stage.redis.client() as client:
        rebuilder.kill()
        assert 0 < client.pttl(stage.key(f"lock:shops.Shop:{pk}:*")) <= 1000
        assert at_once(stage.name, [pk] * 8) == ["old"] * 8
    stage.wait_for_hit(pk)


@pytest.mark.parametrize("written_meanwhile", [False, True])
def test_a_rebuilder_frozen_past_its_lock_stores_nothing(stage, written_meanwhile):
    pk = stage.cold_shop()
    with stage.frozen("freeze_while_rebuilding", pk) as rebuilder, stage.redis.client() as client:
        if written_meanwhile:
            assert stage.patch(pk).status == 200
            stage.wait_for_drain(pk)
        stage.wait_for_hit(pk)
        key = stage.entry_key(pk)
        stored = client.hget(key, "value")
        rebuilder.send_signal(signal.SIGCONT)
        assert rebuilder.communicate()[0].strip() == "old bypass"
        assert client.hget(key, "value") == stored
    assert stage.name(pk) == ("new" if written_meanwhile else "old")


def test_two_deploys_see_their_own_shapes_and_each_others_writes(stage, tmp_path):
    for package in ("shops", "shopsite"):
        shutil.copytree(ROOT / package, tmp_path / package)
    shutil.copy(ROOT / "manage.py", tmp_path)
    serializers = tmp_path / "shops/serializers/shops.py"
    serializers.write_text(serializers.read_text().replace('"open_hours",', ""))
    pk = stage.cold_shop()
    with stage.new_site(program=(sys.executable, tmp_path / "manage.py")) as earlier:
        for name, sites in [("one", (earlier, stage.site)), ("two", (stage.site, earlier))]:
            for site in sites:
                stage.wait_for_hit(pk, site)
                assert ("open_hours" in stage.get(pk, site).json()) == (site is stage.site)
            assert stage.patch(pk, name, sites[0]).status == 200
            assert [stage.name(pk, site) for site in sites] == [name, name]
