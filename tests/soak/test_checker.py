import pytest

from tests.soak.checker import check
from tests.soak.history import Failure, Listing, Read, Write

CAFES, BARS = 1, 2
OLD = Write("shop", 1, CAFES, "P3", 2)


def broken(*history, database_faults=()):
    return [each.promise for each in check([OLD, *history], database_faults).violations]


def read(version, at):
    return Read("shop", version, at, at + 0.1, "rows")


@pytest.mark.parametrize(
    ("promise", "at", "verdict"),
    [("P3", 10.9, []), ("P3", 11.001, ["P3"]), ("P4", 12.9, []), ("P4", 13.1, ["P4"])],
)
def test_an_old_value_may_be_read_only_until_the_write_is_due(promise, at, verdict):
    assert broken(Write("shop", 10, CAFES, promise, 11), read(1, at)) == verdict


def test_a_value_that_was_never_committed_is_a_violation():
    assert broken(read(5, 6)) == ["P3"]


def test_a_missing_row_is_right_only_after_a_delete():
    delete = Write("shop", 10, None, "P3", 11)
    assert broken(delete, read(None, 5)) == ["P3"]
    assert broken(delete, read(None, 10.5)) == []
    assert broken(delete, read(1, 12)) == ["P3"]


@pytest.mark.parametrize(
    ("category", "versions", "at", "verdict"),
    [
        (CAFES, {"shop": 1}, 5, []),
        (CAFES, {}, 5, ["P3"]),
        (BARS, {}, 5, []),
        (CAFES, {"shop": 1}, 12, ["P3"]),
        (CAFES, {}, 12, []),
        (BARS, {}, 12, ["P3"]),
        (BARS, {"shop": 10}, 12, []),
    ],
)
def test_a_moved_row_must_leave_one_list_and_join_the_other(category, versions, at, verdict):
    move = Write("shop", 10, BARS, "P3", 11)
    assert broken(move, Listing(category, versions, at, at + 0.1, "a_list")) == verdict


def test_a_write_in_doubt_is_due_two_seconds_after_someone_saw_it():
    in_doubt = Write("shop", 10, CAFES)
    assert broken(in_doubt, read(1, 20)) == []
    assert broken(in_doubt, read(10, 11), read(1, 20)) == ["P4"]


@pytest.mark.parametrize(
    ("promise", "at", "verdict"), [("P4", 21, []), ("P4", 23, ["P4"]), ("P3", 15, ["P3"])]
)
def test_a_database_fault_puts_off_p4_but_never_p3(promise, at, verdict):
    write = Write("shop", 10, CAFES, promise, 11)
    assert broken(write, read(1, at), database_faults=[(12, 20)]) == verdict


def test_only_a_database_fault_excuses_a_failure():
    early, during = Failure("read", 5, 6), Failure("read", 11, 13)
    assert check([early, during], [(12, 20)]).failures == [early]
