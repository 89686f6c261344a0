"""What a serializer may do, and what is refused."""

from contextlib import suppress

import pytest
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.db.models import Count, Prefetch
from django.test.utils import isolate_apps
from rest_framework import serializers

from shops.cache.changes.watched import watched_models
from tests.zoo.declarations import book_cache, each, serializer, text, with_method
from tests.zoo.factories import AuthorFactory, BookFactory
from tests.zoo.fixtures import is_hit, ruled, update
from tests.zoo.models import Author, Book, House, Keeper, Note, Record, Review, Sign, Stop, Tour

pytestmark = pytest.mark.usefixtures("zoo")


def user_if_any(self, book):
    with suppress(Exception):
        return self.context["request"].user.pk


def author_if_any(self, book):
    with suppress(Exception):
        return book.author.name


def test_a_key_alone_watches_no_other_table(declare):
    declare(serializer(House, "site"))
    assert "zoo_site" not in watched_models()
    declare(serializer(House, "id"), related=["site"])
    assert "zoo_site" in watched_models()


def test_meta_depth_is_followed(declare):
    nested = serializer(Review, "book")
    nested.Meta.depth = 2
    review = Review.objects.create(book=BookFactory(), stars=1)
    assert declare(nested).get(review.pk).data["book"]["author"]["name"] == "Austen"


@pytest.mark.parametrize(
    ("method", "related"),
    [
        (lambda self, book: book.author.name, []),
        (author_if_any, []),
        (lambda self, book: book.reviews.count(), []),
        (lambda self, book: book.reviews.filter(stars=5).count(), ["reviews"]),
        (lambda self, book: Book.objects.count(), []),
        (lambda self, book: book_cache.get(book.pk).data, []),
    ],
    ids=["a key", "in a try", "a count", "past a prefetch", "a whole table", "another cache"],
)
def test_a_serializer_may_query_while_it_renders(declare, changes, method, related):
    book = BookFactory()

    def write():
        Author.objects.update(name="Eliot")
        Review.objects.create(book=book, stars=5)
        BookFactory()

    changes(declare(with_method(Book, method), related=related), book.pk, write)


def test_a_query_for_one_row_of_a_batch_is_also_read_by_the_later_rows_that_share_it(declare):
    ann = Keeper.objects.create(boss=Keeper.objects.create(name="Bob"))
    pks = [Record.objects.create(keeper=ann).pk for _ in range(2)]
    # Its key has no constraint, so it is prefetched, and both records get the same instance.
    shown = with_method(Record, lambda self, record: record.keeper.boss.name)
    cache = declare(shown, related=["keeper"])
    cache.get_many(pks)
    assert all(map(is_hit, cache.get_many(pks)))
    update(ann.boss, name="Robert")()
    assert [entry.data["value"] for entry in cache.get_many(pks)] == ["Robert"] * 2


def test_a_serializer_that_queries_still_loses_only_the_rows_that_a_write_affects(declare):
    books = BookFactory.create_batch(2)
    pks = [book.pk for book in books]
    cache = declare(with_method(Book, lambda self, book: book.reviews.count()))
    cache.get_many(pks)
    Review.objects.create(book=books[0], stars=1)
    assert list(map(is_hit, cache.get_many(pks))) == [False, True]


def test_a_generic_foreign_key_is_followed(declare, changes):
    book, other = BookFactory(), BookFactory(title="Persuasion")
    note = book.notes.create()
    cache = declare(serializer(Note, title=text("about.title")))
    changes(cache, note.pk, update(book, title="Sanditon"), update(note, object_id=other.pk))


def test_a_generic_relation_is_followed_for_each_row_of_a_batch(declare):
    noted, bare, other = BookFactory.create_batch(3)
    noted.notes.create(text="Signed")
    cache, pks = declare(serializer(Book, notes=each("text"))), [noted.pk, bare.pk, other.pk]
    cache.get_many(pks)
    bare.notes.create(text="Torn")
    entries = cache.get_many(pks)
    assert [entry.data["notes"] for entry in entries] == [["Signed"], ["Torn"], []]
    assert list(map(is_hit, entries)) == [True, False, True]


def test_a_managers_annotation_follows_the_rows_that_it_counts(declare, changes):
    tour = Tour.objects.create()
    cache = declare(serializer(Tour, count=serializers.IntegerField()))
    with ruled(Tour, lambda tours: tours.annotate(count=Count("stops"))):
        changes(cache, tour.pk, tour.stops.create, Stop.objects.all().delete)


def test_a_managers_join_is_followed(declare, changes):
    ann = Keeper.objects.create(name="Ann")
    tour, cache = Tour.objects.create(guide=ann), declare(serializer(Tour, "id"))
    for rule in [
        lambda tours: tours.filter(guide__name="Ann"),
        lambda tours: tours.filter(guide__in=Keeper.objects.filter(name="Ann")),
    ]:
        with ruled(Tour, rule):
            changes(cache, tour.pk, update(ann, name="Bob"), update(ann, name="Ann"))


def test_a_managers_order_by_another_table_is_followed(declare, changes):
    chief = Keeper.objects.create()
    for name in ("Ann", "Bob"):
        Stop.objects.create(tour=Tour.objects.create(guide=chief), name=name)
    cache = declare(serializer(Keeper, "tour_set"))
    with ruled(Tour, lambda tours: tours.order_by("stops__name")):
        changes(cache, chief.pk, update(Stop.objects.get(name="Ann"), name="Zoe"))


def test_a_managers_filtered_prefetch_hides_children(declare, changes):
    tour = Tour.objects.create()
    first, second = (tour.stops.create(name=name) for name in ("Lions", "Bats"))
    cache = declare(serializer(Tour, stops=each("name")))
    shown = Prefetch("stops", Stop.objects.filter(hidden=False).order_by("pk"))
    with ruled(Tour, lambda tours: tours.prefetch_related(shown)):
        changes(cache, tour.pk, update(first, hidden=True))
        assert cache.get(tour.pk).data == {"stops": [second.name]}


def test_a_queryset_with_code_of_its_own_is_run(declare, changes):
    class Guided(models.QuerySet):
        def _fetch_all(self):
            super()._fetch_all()
            for tour in self._result_cache:
                tour.name = Keeper.objects.get(pk=tour.guide_id).name

    ann = Keeper.objects.create(name="Ann")
    pks = [Tour.objects.create(guide=ann).pk for _ in range(2)]
    cache = declare(serializer(Tour, "name"))
    with ruled(Tour, lambda tours: Guided(Tour)):
        cache.get_many(pks)
        changes(cache, pks[1], update(ann, name="Anne"))


def test_a_serializer_that_changes_its_row_still_depends_on_what_was_loaded(declare):
    def take_author(self, book):
        name = book.author.name
        if not book.copies:
            book.author.pk = book.author_id = None
        return name

    author = AuthorFactory()
    pks = [BookFactory(author=author, copies=copies).pk for copies in (1, 0)]
    cache = declare(with_method(Book, take_author), related=["author"])
    cache.get_many(pks)
    update(author, name="Eliot")()
    assert [entry.data["value"] for entry in cache.get_many(pks)] == ["Eliot"] * 2


def test_a_row_whose_unconstrained_key_points_nowhere_is_not_missing(declare, changes):
    record = Record.objects.create(keeper_id=7)
    cache = declare(serializer(Record, by=text("keeper.name")))
    assert cache.get(record.pk).data == {"by": None}
    changes(cache, record.pk, Keeper(pk=7, name="Ann").save)


def test_a_managers_deferred_fields_and_date_functions_are_harmless(declare, monkeypatch):
    sign = Sign.objects.create(context="Lions")
    rows = Sign.everything.filter(day__month__gte=1).only("id")
    monkeypatch.setattr(Sign._default_manager, "get_queryset", rows.all)
    assert declare(serializer(Sign, "context")).get(sign.pk).data == {"context": "Lions"}


@pytest.mark.parametrize(
    "method",
    [
        lambda self, book: self.context["user"],
        lambda self, book: self.context.get("user"),
        lambda self, book: "user" in self.context,
        lambda self, book: bool(self.context),
        lambda self, book: {**self.context},
        user_if_any,
    ],
)
def test_any_read_of_the_context_is_refused_when_it_happens(declare, method):
    with pytest.raises(ImproperlyConfigured, match="WithMethod uses its context"):
        declare(with_method(Book, method)).get(BookFactory().pk)


@pytest.mark.parametrize(
    ("shown", "field"),
    [
        (serializer(Sign, "photo"), "photo"),
        (serializer(Book, url=serializers.HyperlinkedIdentityField("book")), "url"),
        (serializer(Keeper, sign_set=serializer(Sign, "photo")(many=True)), "photo"),
    ],
)
def test_a_field_that_reads_the_request_fails_the_system_check(declare, shown, field):
    declare(shown)
    (error,) = (each for each in checks.run_checks() if each.id == "shopcache.E002")
    assert f".{field} reads the request" in error.msg


def test_passing_the_context_on_or_a_column_named_context_is_harmless(declare, settings):
    inner = serializer(Sign, "context")
    sign = Sign.objects.create(context="Lions")
    cache = declare(with_method(Sign, lambda self, sign: inner(sign, context=self.context).data))
    cache.payload.check()
    assert cache.get(sign.pk).data == {"value": {"context": "Lions"}}


def test_a_serializer_whose_fields_depend_on_the_request_is_refused_at_once(declare):
    class Sparse(serializer(Book, "title")):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.context.get("request")

    with pytest.raises(ImproperlyConfigured, match="Sparse uses its context"):
        declare(Sparse)


def test_a_serializers_state_does_not_pass_from_row_to_row(declare):
    class Discreet(serializer(Book, "title", "copies")):
        def to_representation(self, book):
            if not self.instance.copies:
                del self.fields["copies"]
            return super().to_representation(book)

    pks = [BookFactory(copies=copies).pk for copies in (0, 1)]
    payloads = [entry.data for entry in declare(Discreet).get_many(pks)]
    assert payloads == [{"title": "Emma"}, {"title": "Emma", "copies": 1}]


def test_a_misspelt_relation_is_refused_with_the_choices(declare):
    with pytest.raises(ImproperlyConfigured, match=r"no relation 'review'.*It has: reviews"):
        declare(serializer(Book, "title"), related=["review"])


def test_a_serializer_that_nests_itself_is_refused(declare):
    class Tree(serializer(Keeper, "name")):
        def get_fields(self):
            return {"staff": Tree(many=True)}

    with pytest.raises(ImproperlyConfigured, match="Tree nests without end"):
        declare(Tree)


@isolate_apps("tests.zoo")
def test_a_primary_key_that_cannot_name_one_entry_is_refused(declare):
    def model(name, **fields):
        return type(name, (models.Model,), {"__module__": "tests.zoo.models", **fields})

    day = model("Day", id=models.DateField(primary_key=True))
    word = model("Word", id=models.TextField(primary_key=True, db_collation="NOCASE"))
    for shown, message in [
        (serializer(day, "id"), "its primary key is a DateField"),
        (serializer(word, "id"), "its primary key has a collation"),
    ]:
        with pytest.raises(ImproperlyConfigured, match=message):
            declare(shown)


def test_a_manager_with_its_own_code_is_asked_at_each_load(declare, monkeypatch):
    sign, cache = Sign.objects.create(), declare(serializer(Sign, "id"))
    assert cache.load(sign.pk).body
    hidden = Sign.everything.filter(hidden=True)
    monkeypatch.setattr(type(Sign.objects), "get_queryset", lambda _: hidden)
    assert not cache.load(sign.pk).body


@isolate_apps("tests.zoo")
def test_a_key_that_is_not_stored_as_python_knows_it_is_refused(declare):
    class Reversed(models.TextField):
        def from_db_value(self, value, *_):
            return value[::-1]

    class Parent(models.Model):  # noqa: DJ008
        id = Reversed(primary_key=True)

        class Meta:
            app_label = "zoo"

    with pytest.raises(ImproperlyConfigured, match="has a collation or from_db_value"):
        declare(serializer(Parent, "id"))
