"""What a load does decides whether its result is stored, and for how long."""

import threading
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine
from django.core.cache import cache as django_cache
from django.db import DatabaseError, connection, transaction
from django.db.models import Value
from django.db.models.functions import Now, Random
from django.utils import timezone

from tests.cache.support import postgresql_only, sql, sqlite_only
from tests.reads.raw_queries import raw
from tests.zoo.declarations import book_cache, with_method
from tests.zoo.factories import BookFactory
from tests.zoo.fixtures import update
from tests.zoo.models import Author, Book, Sign, Site

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)
two_databases = pytest.mark.django_db(transaction=True, databases=["default", "second"])


@pytest.fixture
def clock(settings):
    """Python's clock, stopped at noon."""
    settings.TIME_ZONE = "UTC"
    with time_machine.travel(NOON, tick=False) as stopped:
        yield stopped


def outlives(cache, clock, seconds):
    cache.get()
    loads = cache.loads
    clock.shift(seconds)
    cache.get()
    return cache.loads == loads


def assert_not_stored(cache, caplog, cause):
    assert not cache.is_stored()
    assert caplog.text.count(" is not cached. ") == 1
    assert cause in caplog.text


def test_a_plain_read_lives_for_the_usual_lifetime(cache_of, clock):
    cache = cache_of(Book.objects.count)
    assert outlives(cache, clock, 1500)
    assert not outlives(cache, clock, 500)


@pytest.mark.parametrize(
    "work",
    [
        pytest.param(Sign.everything.filter(made__lt=Now()).count, id="Now()"),
        pytest.param(raw("SELECT CURRENT_DATE IS NULL"), id="CURRENT_DATE"),
        pytest.param(raw("SELECT date(%s) IS NULL", ["now"]), id="a parameter"),
        pytest.param(raw("SELECT time() IS NULL"), id="time()", marks=sqlite_only),
        pytest.param(raw("SELECT strftime(lower('%s'))"), id="strftime", marks=sqlite_only),
        pytest.param(raw("SELECT 'today'::date IS NULL"), id="today", marks=postgresql_only),
        pytest.param(raw("SELECT age(made) FROM zoo_sign"), id="age", marks=postgresql_only),
    ],
)
def test_a_load_that_asks_sql_for_the_time_lives_one_second(cache_of, clock, work):
    cache = cache_of(work)
    for _ in range(3):
        assert outlives(cache, clock, 0.9)
        assert not outlives(cache, clock, 0.2)


def test_an_entry_that_follows_the_clock_has_no_grace(declare, clock):
    counted = with_method(Book, lambda self, book: Sign.everything.filter(made__lt=Now()).count())
    assert declare(counted).get(BookFactory().pk).usable_until == NOON.timestamp() + 1


def test_a_load_that_passes_the_present_time_lives_one_second(cache_of, clock):
    cache = cache_of(lambda: Sign.everything.filter(made__lt=timezone.now()).count())
    for _ in range(3):
        assert outlives(cache, clock, 0.9)
        assert not outlives(cache, clock, 0.2)


def test_a_load_that_passes_the_same_date_again_lives_until_midnight(cache_of, clock):
    clock.move_to(NOON + timedelta(hours=11, minutes=50))
    cache = cache_of(lambda: list(Book.objects.values_list(Value(date.today()))))
    assert not outlives(cache, clock, 1)
    assert outlives(cache, clock, 598)
    assert not outlives(cache, clock, 1)


def test_a_read_of_a_table_that_is_not_watched_is_not_stored(cache_of, caplog):
    assert_not_stored(cache_of(Site.objects.count), caplog, 'Add "zoo.Site" to SHOP_CACHE["WATCH"]')
    assert cache_of(Book.objects.count).is_stored()


def test_a_read_of_a_watched_table_with_no_triggers_is_not_stored(cache_of, caplog, settings):
    cache = cache_of(Site.objects.count)
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"WATCH": ["zoo.Site"]}
    assert_not_stored(cache, caplog, "whose triggers are missing")


def test_a_read_of_a_view_is_not_stored(cache_of, caplog, undo):
    sql("CREATE VIEW titles AS SELECT title FROM zoo_book")
    undo("DROP VIEW titles")
    assert_not_stored(cache_of(raw("SELECT * FROM titles")), caplog, "It reads titles")


@two_databases
def test_a_read_of_another_database_is_not_stored(cache_of, caplog):
    cache = cache_of(Book.objects.using("second").count)
    assert_not_stored(cache, caplog, "It reads the database 'second'")


def locking():
    with transaction.atomic():
        return list(Book.objects.select_for_update().values_list("id"))


def failing():
    with suppress(DatabaseError):
        sql("SELECT nothing FROM zoo_book")


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        pytest.param(lambda: Site.objects.create().pk, "It writes", id="INSERT"),
        pytest.param(lambda: Book.objects.update(copies=1), "It writes", id="UPDATE"),
        pytest.param(
            raw("WITH gone AS (DELETE FROM zoo_book RETURNING id) SELECT * FROM gone"),
            "It writes",
            id="a write in a CTE",
            marks=postgresql_only,
        ),
        pytest.param(
            raw("WITH one AS (SELECT 1) DELETE FROM zoo_book RETURNING id"),
            "It writes",
            id="a write after a CTE",
        ),
        pytest.param(locking, "locks rows", id="FOR UPDATE", marks=postgresql_only),
        pytest.param(failing, "a query had failed", id="a failure"),
        pytest.param(raw(f"SELECT {'(' * 90}1{')' * 90}"), "be parsed", id="too deep"),
        pytest.param(raw(f"SELECT length('{'x' * 100_000}')"), "be parsed", id="too long"),
        pytest.param(lambda: len(Book.objects.order_by(Random())), "uses rand", id="Random()"),
        pytest.param(raw("SELECT changes()"), "uses changes", id="changes()", marks=sqlite_only),
        pytest.param(
            raw("SELECT current_user"),
            "uses current_user",
            id="current_user",
            marks=postgresql_only,
        ),
        pytest.param(
            raw("SELECT * FROM random() AS random(x)"),
            "uses random",
            id="its own alias",
            marks=postgresql_only,
        ),
        pytest.param(
            raw("SELECT (ARRAY[1])[1:pg_backend_pid()]"),
            "uses pg_backend_pid",
            id="in a slice",
            marks=postgresql_only,
        ),
    ],
)
def test_a_load_that_is_not_a_pure_read_is_not_stored(cache_of, caplog, work, cause):
    assert_not_stored(cache_of(work), caplog, cause)


@postgresql_only
@pytest.mark.parametrize(("volatility", "is_stored"), [("IMMUTABLE", True), ("STABLE", False)])
def test_postgresql_says_which_functions_are_pure(cache_of, undo, volatility, is_stored):
    sql(f"CREATE FUNCTION twice(n int) RETURNS int {volatility} RETURN n * 2")
    undo("DROP FUNCTION twice")
    assert cache_of(raw("SELECT twice(2)")).is_stored() == is_stored


@postgresql_only
def test_a_parameter_may_stand_wherever_psycopg_takes_one(function_of):
    query = "SELECT (DATE %s + INTERVAL %s + INTERVAL '%s days') AT TIME ZONE %s LIMIT %s"
    assert function_of(raw(query, ["epoch", "1 day", 2, "UTC", 1])).is_stored()


def test_a_function_that_the_settings_call_pure_is_stored(cache_of, settings):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"PURE_FUNCTIONS": [" RANDOM "]}
    assert cache_of(raw("SELECT random()")).is_stored()


def test_a_read_of_djangos_cache_is_not_stored(cache_of, caplog):
    assert_not_stored(cache_of(lambda: django_cache.get("a")), caplog, "It reads Django's cache")


def test_a_lifetime_of_its_own_accepts_djangos_cache_for_that_long(function_of, clock):
    cache = function_of(lambda: django_cache.get("a"), lifetime_s=60)
    assert outlives(cache, clock, 50)
    assert not outlives(cache, clock, 10)


def test_a_call_inside_a_transaction_is_neither_read_nor_stored(cache_of):
    cache = cache_of(Book.objects.count)
    for _ in ("cold", "warm"):
        with transaction.atomic():
            BookFactory()
            assert cache.get() == 1
            transaction.set_rollback(True)
        assert cache.get() == 0


@sqlite_only
def test_a_load_under_an_open_iterator_sees_what_was_written_since(cache_of, outsider):
    BookFactory.create_batch(3)
    cache = cache_of(lambda: Author.objects.filter(name="Eliot").count())
    books = Book.objects.iterator(chunk_size=1)
    next(books)
    outsider().execute("UPDATE zoo_author SET name = 'Eliot'")
    assert cache.get() == 3
    assert len(list(books)) == 2


@pytest.mark.parametrize("inner_is_warm", [False, True])
def test_an_outer_entry_ends_with_an_inner_one(cache_of, inner_is_warm):
    book, other = BookFactory.create_batch(2)
    outer = cache_of(lambda: book_cache.get(book.pk).data["author"])
    if inner_is_warm:
        book_cache.get(book.pk)
    outer.get()
    update(other.author, name="Woolf")()
    assert (outer.get(), outer.loads) == ("Austen", 1)
    update(book.author, name="Eliot")()
    assert outer.get() == "Eliot"


def test_an_outer_entry_lives_no_longer_than_an_inner_one(cache_of, function_of, clock):
    outer = cache_of(function_of(Book.objects.count, lifetime_s=60).get)
    assert outlives(outer, clock, 50)
    assert not outlives(outer, clock, 10)


def in_another_thread(function):
    def run():
        function()
        connection.close()

    thread = threading.Thread(target=run)
    thread.start()
    thread.join()


def test_an_inner_entry_that_is_invalidated_during_the_load_keeps_it_from_being_stored(cache_of):
    book = BookFactory()
    writes = [update(book, title="Persuasion")]

    def work():
        title = book_cache.get(book.pk).data["title"]
        if writes:
            in_another_thread(writes.pop())
        return title

    book_cache.get(book.pk)
    outer = cache_of(work)
    assert [outer.get(), outer.get()] == ["Emma", "Persuasion"]


def test_a_load_that_reads_an_entry_of_another_epoch_is_not_stored(cache_of):
    book, events = BookFactory(), [book_cache.invalidate_all]

    def work():
        if events:
            in_another_thread(events.pop())
        return book_cache.get(book.pk).data

    outer = cache_of(work)
    for _ in range(3):
        outer.get()
    assert outer.loads == 2


def test_a_load_that_reads_a_result_that_was_not_stored_is_not_stored(cache_of, function_of):
    outer = cache_of(function_of(Site.objects.count).get)
    assert outer.get() == 0
    Site.objects.create()
    assert outer.get() == 1
