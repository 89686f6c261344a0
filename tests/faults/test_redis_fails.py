"""P7 and P4. A bound on time is put to the best of several tries, as the machine may be busy."""

import pickle
from time import sleep

import pytest

from tests.faults.stage import at_once, seconds, source
from tests.servers import HOST, free_port
from tests.soak import faults

TIMEOUT_S = 0.25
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


def test_while_redis_hangs_a_read_pays_no_time_out_and_a_write_pays_one(stage):
    pk = stage.cached_shop()
    with faults.redis_hangs(stage.rig):
        assert stage.name(pk) == "old"
        assert min(seconds(stage.name, pk) for _ in range(10)) < TIMEOUT_S / 2
        assert min(seconds(stage.patch, pk, f"name {n}") for n in range(5)) < 2 * TIMEOUT_S
        assert stage.name(pk) == "name 4"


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
        assert stage.key(f"entry:shops.Shop:{written}") is None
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
    assert stage.key(f"entry:shops.Shop:{pk}")
    assert stage.names_until_hit(pk) == {"new"}


@pytest.mark.parametrize("loss", ["restart", "FLUSHALL", "head", "feed"])
def test_memory_is_dropped_when_redis_loses_the_news_of_a_write(stage, loss):
    pk = stage.cached_shop()
    stage.rename_outside(pk)
    stage.wait_for_drain(pk)  # By the soak. The site is idle, and has not heard.
    with stage.redis.client() as client:
        if loss == "restart":
            with faults.redis_restarts_empty(stage.rig):
                pass
        elif loss in ("head", "feed"):
            assert client.delete(stage.key(loss))
        else:
            client.flushall()
    assert stage.name(pk) == "new"


def test_no_read_is_held_up_while_keys_are_evicted_or_overwritten(stage):
    pk, slowest_s = stage.cached_shop(), []
    for fault in [faults.redis_evicts_keys, faults.redis_keys_are_overwritten] * 5:
        with fault(stage.rig):
            assert stage.patch(pk, name := f"name {len(slowest_s)}").status == 200
        slowest_s.append(max(at_once(lambda _: seconds(stage.name, pk), range(4))))
        assert stage.name(pk) == name
    assert sorted(slowest_s)[-2] < 1.5


def test_a_lock_that_is_not_ours_does_not_last_for_ever(stage):
    stage.cached_shop()
    prefix, pk = stage.key("head").decode().removesuffix("head"), stage.cold_shop()
    with stage.redis.client() as client:
        client.set(f"{prefix}lock:shops.Shop:{pk}", "not ours")
    assert stage.name(pk) == "old"  # And not a 503 at the deadline.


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
    keys = {pk: stage.key(f"entry:shops.Shop:{pk}") for pk in everyone}
    with stage.redis.client() as client:
        ((shape, another),) = client.hgetall(keys[intact]).items()
        for pk, spoil in zip(pks, spoilers, strict=True):
            client.hset(keys[pk], shape, spoil(client.hget(keys[pk], shape), another))
        client.set(keys[wrong_type], "odd")
        for pk in [*pks, wrong_type]:
            response = stage.get(pk)
            assert (response.json()["id"], response.json()["name"]) == (pk, "old")
            stage.wait_for_hit(pk)
            assert client.hget(keys[pk], shape).endswith(response.body)
