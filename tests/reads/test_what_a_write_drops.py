"""A write ends the entries that it could change, and where that can be told, no others."""

from uuid import uuid4

import pytest
from django.contrib.auth.models import Group, User
from django.db.models import Exists, OuterRef, Window
from django.db.models.expressions import RawSQL
from django.db.models.functions import Rank

from shops.cache.reads import functions
from shops.cache.reads.read_set import MAX_TAGS
from tests.cache.support import postgresql_only, sql, sqlite_only
from tests.factories import UserFactory
from tests.reads.raw_queries import BOOKS, raw
from tests.zoo import declarations as caches
from tests.zoo.declarations import book_cache, each, serializer, text, with_method
from tests.zoo.factories import AuthorFactory, BookFactory
from tests.zoo.fixtures import install_triggers, is_hit, ruled, update
from tests.zoo.models import (
    Author,
    Bird,
    Book,
    Country,
    Keeper,
    Note,
    Record,
    Review,
    Species,
    Stop,
    Tour,
)

pytestmark = pytest.mark.usefixtures("zoo")

READS = {
    "a key": lambda book: Book.objects.get(pk=book.pk),
    "a list of keys": lambda book: Book.objects.in_bulk([book.pk, 0]),
    "a foreign key": lambda book: book.reviews.count(),
    "a join": lambda book: list(Book.objects.filter(pk=book.pk).values_list("reviews__stars")),
    "a subquery": lambda book: Book.objects.filter(
        Exists(Review.objects.filter(book=OuterRef("pk"))), pk=book.pk
    ).count(),
    "select_related": lambda book: list(book.reviews.select_related("book__author__country")),
    "a prefetched foreign key": lambda book: list(
        Book.objects.filter(pk__in=[book.pk, 0]).prefetch_related("author")
    ),
    "a many-to-many": lambda book: list(book.tags.all()),
    "a generic relation": lambda book: list(book.notes.all()),
    "named parameters": lambda book: raw(
        "SELECT * FROM zoo_book WHERE id = %(id)s", {"id": book.pk}
    )(),
}


def full_book():
    book = BookFactory(author__country=Country.objects.create())
    book.reviews.create(stars=1)
    book.tags.create()
    book.notes.create()
    return book


@pytest.mark.parametrize("by", READS)
def test_a_read_outlives_writes_to_other_rows(function_of, by):
    book = full_book()
    cache = function_of(lambda: READS[by](book))
    cache.get()
    full_book().author.country.delete()
    cache.get()
    assert cache.loads == 1


@pytest.mark.parametrize("key", ["1", 1.0, "01"])
def test_a_key_of_another_type_than_its_column_still_sees_its_row_change(cache_of, key):
    book = BookFactory(pk=1)
    cache = cache_of(lambda: sql("SELECT title FROM zoo_book WHERE id = %s", [key])[0][0])
    assert cache.is_stored()
    update(book, title="Persuasion")()
    assert cache.get() == "Persuasion"


@sqlite_only
def test_a_value_does_not_pass_between_columns_of_two_types(function_of):
    BookFactory(pk=1)
    query = "SELECT s.note FROM zoo_book b JOIN zoo_species s ON s.name = b.id WHERE b.id = %s"
    cache = function_of(raw(query, ["01"]))
    assert cache.get() == []
    Species.objects.create(name="1", note="New")
    assert cache.get() == [("New",)]


def test_a_window_function_of_the_projects_own_reads_more_than_it_returns(function_of, monkeypatch):
    monkeypatch.setattr(functions, "AGGREGATES", frozenset())  # So that rank() is such a one.
    _, second = BookFactory(author__name="Eliot"), BookFactory(author__name="Woolf")
    ranked = Book.objects.annotate(rank=Window(Rank(), order_by="author__name")).order_by("id")
    cache = function_of(lambda: ranked.values_list("author", "rank")[0][1])
    assert cache.get() == 1
    update(second.author, name="Austen")()
    assert cache.get() == 2


@postgresql_only
def test_a_parameter_may_name_the_column_that_chooses_the_rows(function_of):
    _, second = BookFactory(author__name="Eliot"), BookFactory(author__name="Woolf")
    cache = function_of(raw(f"SELECT a.id, a.name FROM {BOOKS} ORDER BY %s LIMIT 1", [2]))
    cache.get()
    update(second.author, name="Austen")()
    assert cache.get() == [(second.author_id, "Austen")]


def test_a_subquery_in_from_does_not_see_the_tables_beside_it(function_of):
    first, second = BookFactory.create_batch(2)
    reviews = "SELECT * FROM zoo_review r WHERE r.book_id = b.id"  # The outermost b.
    count = f"SELECT count(*) FROM zoo_book b, ({reviews}) x WHERE b.id = %s"
    cache = function_of(raw(f"SELECT ({count}) FROM zoo_book b", [first.pk]))
    assert cache.get() == [(0,), (0,)]
    second.reviews.create(stars=1)
    assert cache.get() == [(0,), (1,)]


def test_a_key_that_is_null_depends_on_no_row_until_it_is_set(function_of):
    author = AuthorFactory()
    cache = function_of(lambda: Author.objects.select_related("country").get(pk=author.pk).country)
    assert cache.get() is None
    country = Country.objects.create()
    assert (cache.get(), cache.loads) == (None, 1)
    update(author, country=country)()
    assert cache.get() == country


def test_an_empty_list_sees_its_first_row_also_among_too_many_to_record(cache_of):
    book, other = BookFactory.create_batch(2)
    cache = cache_of(book.reviews.count)
    assert cache.get() == 0
    Review.objects.bulk_create(Review(book=each, stars=1) for each in [*[other] * 1500, book])
    assert cache.get() == 1


@pytest.mark.parametrize("queries", [1, 3])
def test_an_entry_that_reads_too_many_rows_to_list_sees_each_change(cache_of, queries):
    pks = range(1, MAX_TAGS + 201)
    Country.objects.bulk_create(Country(pk=pk) for pk in pks)
    parts = [Country.objects.filter(pk__in=pks[start::queries]) for start in range(queries)]
    cache = cache_of(lambda: sum(part.exclude(name="").count() for part in parts))
    for count, pk in enumerate([1, 600, pks[-1]], 1):
        assert cache.is_stored()
        Country.objects.filter(pk=pk).update(name="Named")
        assert cache.get() == count


def test_too_many_rows_of_inner_entries_and_other_tables_are_covered_too(function_of):
    books = Book.objects.bulk_create(Book(author=a) for a in [AuthorFactory()] * 400)
    pks = [book.pk for book in books]
    cache = function_of(lambda: [entry.data for entry in book_cache.get_many(pks)][-1])
    last = books[-1]
    for write in (
        update(last, title="Last"),
        last.tags.create,
        lambda: last.reviews.create(stars=1),
    ):
        assert cache.is_stored()
        before = cache.get()
        write()
        assert before != cache.get() == book_cache.load(last.pk).data


WRITES = {
    "the row": lambda book: update(book, copies=9)(),
    "its foreign key's row": lambda book: update(book.author, name="Eliot")(),
    "a new child": lambda book: book.reviews.create(stars=2),
    "a new link": lambda book: book.tags.create(),
    "a linked row": lambda book: book.tags.update(name="novel"),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_drops_one_row_of_a_batch(write):
    books = [full_book(), BookFactory(), BookFactory()]
    books[1].tags.create()
    pks = [*(book.pk for book in books), 0]
    book_cache.get_many(pks)
    WRITES[write](books[1])
    assert list(map(is_hit, book_cache.get_many(pks))) == [True, False, True, True]


def test_creating_a_missing_row_drops_it_alone_from_its_batch():
    leo, new = Bird.objects.create(), Bird(id=(pk := uuid4()), pk=pk)
    pks = [leo.pk, new.pk]
    caches.bird_cache.get_many(pks)
    new.save()
    assert list(map(is_hit, caches.bird_cache.get_many(pks))) == [True, False]


def test_creating_the_row_that_a_key_points_to_drops_one_row_of_a_batch(declare):
    pks = [Record.objects.create(keeper_id=keeper).pk for keeper in (7, 8)]
    cache = declare(serializer(Record, by=text("keeper.name")))
    cache.get_many(pks)
    Keeper.objects.create(pk=8)
    assert list(map(is_hit, cache.get_many(pks))) == [True, False]


def test_a_generic_relation_with_no_index_belongs_to_every_row_of_a_batch(declare, monkeypatch):
    monkeypatch.setattr(Note._meta, "indexes", [])
    install_triggers()
    noted, bare = full_book(), BookFactory()
    cache = declare(serializer(Book, notes=each("text")))
    cache.get_many([noted.pk, bare.pk])
    bare.notes.create(text="Torn")
    assert cache.get(bare.pk).data == {"notes": ["Torn"]}


def test_what_a_manager_joins_is_not_split_between_the_rows_of_a_batch(declare):
    bob = Keeper.objects.create(name="Bob", boss=Keeper.objects.create())
    pks = [Tour.objects.create(guide=each).pk for each in (bob, bob.staff.create())]
    cache = declare(with_method(Tour, lambda self, tour: tour.guide.boss.name))
    with ruled(Tour, lambda tours: tours.select_related("guide__boss")):
        cache.get_many(pks)
        update(bob, name="Robert")()
        assert cache.get(pks[1]).data == {"value": "Robert"}


def test_a_key_that_a_manager_filters_by_belongs_to_every_row_of_a_batch(declare):
    first, second = Tour.objects.create(), Tour.objects.create()
    stop, cache = first.stops.create(), declare(serializer(Tour, "stops"))
    with ruled(Stop, lambda stops: stops.filter(pk__in=[stop.pk, stop.pk + 1])):
        second.stops.create(pk=stop.pk + 1)
        cache.get_many([first.pk, second.pk])
        update(stop, tour=second)()
        assert cache.get(second.pk).data == {"stops": [stop.pk, stop.pk + 1]}


def test_a_managers_subquery_is_not_split_between_the_rows_of_a_batch(declare):
    ann = Keeper.objects.create(name="Ann")
    led, other = Tour.objects.create(guide=ann), Tour.objects.create()
    cache = declare(serializer(Tour, "guide"))
    first_guide = RawSQL("(SELECT k.name FROM zoo_keeper k WHERE k.id = %s)", [ann.pk])
    with ruled(Tour, lambda tours: tours.order_by().exclude(name=first_guide)):
        cache.get_many([led.pk, other.pk])
        update(ann, name="")()
        assert cache.get(other.pk).body is None


def test_invalidating_a_row_drops_every_entry_that_shows_it(function_of):
    book, other = full_book(), full_book()
    shown = [
        function_of(lambda: Book.objects.get(pk=book.pk)),
        function_of(lambda: list(book.author.book_set.all())),
        function_of(lambda: list(Book.objects.all())),
        function_of(lambda: book_cache.get(book.pk).data),
    ]
    rows = [(caches.tag_cache, book.tags.get().pk), (caches.country_cache, book.author.country_id)]
    rows += [(book_cache, book.pk), (book_cache, other.pk)]
    for function in shown:
        assert function.is_stored()
    for cache, pk in rows:
        cache.get(pk)
    book_cache.invalidate([book.pk])
    assert [is_hit(cache.get(pk)) for cache, pk in rows] == [False, False, False, True]
    for function in shown:
        function.get()
    assert [function.loads for function in shown] == [2] * 4


def test_invalidating_a_child_drops_the_entries_of_its_parent_model():
    pk = Bird.objects.create().pk
    caches.star_cache.get(pk)
    caches.bird_cache.invalidate([pk])
    assert not is_hit(caches.star_cache.get(pk))


@pytest.mark.parametrize("label", ["auth", "auth.User", " auth.user "])
def test_watching_a_model_watches_its_many_to_many_tables(function_of, settings, label):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"WATCH": [label]}
    install_triggers()
    user, group = UserFactory(), Group.objects.create()
    cache = function_of(User.objects.filter(groups=group.pk).count)
    assert cache.is_stored()
    user.groups.add(group)
    assert cache.get() == 1
