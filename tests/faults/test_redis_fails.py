"""P7 and P4."""

import pickle
from time import sleep

import pytest

from tests.faults.stage import at_once, source
from tests.servers import HOST, free_port
from tests.soak import faults

DOWN, BACK = "Redis is down, so the cache is bypassed", "Redis is back."


@pytest.mark.parametrize(
    "fault",
    [
        faults.redis_restarts_empty,
        faults.redis_hangs,
        faults.redis_answers_with_errors,
        faults.redis_is_read_only,
    ],
)
def test_reads_and_writes_go_on_and_the_outage_logs_two_lines(stage, fault):
    written, cold = stage.cached_shop(), stage.cold_shop()
    log = stage.watch_log()
    with fault(stage.rig):
        assert at_once(stage.name, [cold, written] * 8) == ["old"] * 16
        assert stage.patch(written).status == 200
        for _ in range(6):  # Through a failed attempt to reach Redis again.
            assert (stage.name(written), stage.get(999).status) == ("new", 404)
            assert source(stage.get(cold)) == "bypass"
            sleep(0.2)
        assert log() == [DOWN]
    assert stage.names_until_hit(written) == {"new"}
    assert log()[:2] == [DOWN, BACK]


def test_without_redis_a_process_loads_a_key_once_at_a_time(stage):
    nowhere = f"redis://{HOST}:{free_port()}"
    assert stage.run("most_loads_at_once", stage.cold_shop(), 16, redis_url=nowhere) == "1"


def test_a_full_redis_stores_nothing_new_but_is_still_invalidated(stage):
    kept, written, cold = stage.cached_shop(), stage.cached_shop(), stage.cold_shop()
    log = stage.watch_log()
    with faults.redis_is_full(stage.rig):
        assert stage.patch(written).status == 200
        assert stage.name(written) == "new"
        assert at_once(stage.name, [cold] * 8) == ["old"] * 8
        assert source(stage.get(cold)) == "bypass"
        stage.wait_for_hit(kept)
        assert source(stage.get(written)) == "bypass"
    stage.wait_for_hit(cold)
    assert [line for line in log() if line not in (DOWN, BACK)] == [
        "Redis refuses to store entries",
        "Redis stores entries again.",
    ]


def test_an_old_snapshot_brings_no_old_value_back(stage):
    pk = stage.cached_shop()
    with faults.redis_restarts_from_an_old_snapshot(stage.rig):
        assert stage.patch(pk).status == 200
        stage.wait_for_drain(pk)
    assert stage.entry_key(pk)
    assert stage.names_until_hit(pk) == {"new"}


@pytest.mark.parametrize("loss", ["restart", "FLUSHALL", "state", "changes"])
def test_memory_is_dropped_when_redis_loses_the_news_of_a_write(stage, loss):
    pk = stage.cached_shop()
    stage.rename_outside(pk)
    stage.wait_for_drain(pk)  # By the soak. The site is idle, and has not heard.
    with stage.redis.client() as client:
        if loss == "restart":
            with faults.redis_restarts_empty(stage.rig):
                pass
        elif loss in ("state", "changes"):
            assert client.delete(stage.key(loss))
        else:
            client.flushall()
    assert stage.name(pk) == "new"


def test_reads_stay_right_while_keys_are_evicted_or_overwritten(stage):
    pk = stage.cached_shop()
    for turn, fault in enumerate([faults.redis_evicts_keys, faults.redis_keys_are_overwritten] * 5):
        with fault(stage.rig):
            assert stage.patch(pk, name := f"name {turn}").status == 200
        assert at_once(stage.name, [pk] * 4) == [name] * 4


def test_a_lock_that_is_not_ours_does_not_last_for_ever(stage):
    cached, pk = stage.cached_shop(), stage.cold_shop()
    entry = stage.entry_key(cached).decode()
    lock = entry.replace(f"value:shops.Shop:{cached}:", f"lock:shops.Shop:{pk}:")
    with stage.redis.client() as client:
        client.set(lock, "not ours")
        assert stage.name(pk) == "old"  # And not a 503 at the deadline.
        stage.wait_for_hit(pk)
        assert not client.exists(lock)


def test_an_entry_that_we_did_not_write_is_a_miss_and_is_rebuilt(stage):
    spoilers = [
        lambda stored, another: b"",
        lambda stored, another: stored[:-5],
        lambda stored, another: stored.replace(b'"old"', b'"odd"'),
        lambda stored, another: pickle.dumps({"name": "odd"}),
        lambda stored, another: another,
    ]
    *pks, wrong_type, intact = everyone = [stage.cold_shop() for _ in range(len(spoilers) + 2)]
    stage.run("warm", everyone)
    keys = {pk: stage.entry_key(pk) for pk in everyone}
    with stage.redis.client() as client:
        another = client.hget(keys[intact], "value")
        for pk, spoil in zip(pks, spoilers, strict=True):
            client.hset(keys[pk], "value", spoil(client.hget(keys[pk], "value"), another))
        client.set(keys[wrong_type], "odd")
        assert source(stage.get(intact)) == "redis"
        for pk in [*pks, wrong_type]:
            response = stage.get(pk)
            assert (response.json()["id"], response.json()["name"]) == (pk, "old")
            stage.wait_for_hit(pk)
            assert client.hget(keys[pk], "value").endswith(response.body)
