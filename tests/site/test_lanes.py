from queue import SimpleQueue
from threading import Event

from shopsite import lanes
from shopsite.lanes import MAX_WAIT_S, STALL_S, Job, Lane, LanePool
from tests.servers import wait_until


def job_from(arrived):
    return Job(print, print, arrived)


def test_a_lane_that_stands_still_refuses_those_that_have_waited_that_long():
    old, new = job_from(100), job_from(102)
    lane = Lane(1, moved_at=99)
    lane.waiting += old, new
    assert lane.take_overdue(100 + STALL_S - 0.1) == []
    assert lane.take_overdue(100 + STALL_S + 0.1) == [old]


def test_a_lane_that_moves_refuses_nobody_until_the_longest_wait():
    lane = Lane(1, moved_at=100 + MAX_WAIT_S - 1)
    lane.waiting.append(job := job_from(100))
    assert lane.take_overdue(100 + MAX_WAIT_S - 0.1) == []
    assert lane.take_overdue(100 + MAX_WAIT_S + 0.1) == [job]


def test_jobs_run_in_order_outlive_a_failure_and_are_refused_past_the_limit(monkeypatch, caplog):
    monkeypatch.setattr(lanes, "MAX_WAITING", 3)
    lane, done, started, go = Lane(1), SimpleQueue(), Event(), Event()
    pool = LanePool(1, [lane])

    def fail_when_told():
        started.set()
        go.wait(30)
        raise ZeroDivisionError

    pool.submit(lane, Job(fail_when_told, print))
    assert started.wait(30)
    for n in range(4):
        pool.submit(lane, Job(lambda n=n: done.put(n), lambda n=n: done.put(f"refused {n}")))
    go.set()
    assert [done.get(timeout=30) for _ in range(4)] == ["refused 3", 0, 1, 2]
    assert "ZeroDivisionError" in caplog.text


def test_a_job_that_steps_aside_lends_its_place_and_is_next_to_get_one():
    lane, done, come_back, finish = Lane(1), SimpleQueue(), Event(), Event()
    pool = LanePool(1, [lane])

    def lender():
        with pool.step_aside(lane):
            come_back.wait(30)
        done.put("lender")

    def borrower():
        come_back.set()
        finish.wait(30)
        done.put("borrower")

    for run in [lender, borrower, lambda: done.put("newcomer")]:
        pool.submit(lane, Job(run, print))
    wait_until(lambda: lane.returning)
    finish.set()
    assert [done.get(timeout=30) for _ in range(3)] == ["borrower", "lender", "newcomer"]


def test_past_the_limit_a_job_waits_in_its_place_and_a_failure_loses_none(monkeypatch):
    monkeypatch.setattr(lanes, "MAX_ASIDE", 2)
    lane, waiting = Lane(1), SimpleQueue()
    pool = LanePool(1, [lane])

    def wait_and_fail():
        with pool.step_aside(lane):
            waiting.put(go := Event())
            go.wait(30)
            raise ZeroDivisionError

    for _ in range(2):
        for _ in range(4):
            pool.submit(lane, Job(wait_and_fail, print))
        started = [waiting.get(timeout=30) for _ in range(3)]
        assert (lane.running, len(lane.waiting)) == (1, 1)
        for go in started:
            go.set()
        waiting.get(timeout=30).set()
        wait_until(lambda: pool._idle_threads >= 3 and not (lane.running or lane.returning))
