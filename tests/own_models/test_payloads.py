"""What a serializer may do, and what is refused."""

from contextlib import suppress

import pytest
from django.contrib.contenttypes.fields import GenericForeignKey
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.db.models import Count
from django.test.utils import isolate_apps
from django.utils import timezone, translation
from rest_framework import serializers
from rest_framework.fields import SerializerMethodField

from library.factories import BookFactory
from library.models import Book, Review
from zoo.caches import serializer
from zoo.models import Keeper, Sign

pytestmark = pytest.mark.django_db


def with_method(model, method):
    class WithMethod(serializer(model, value=SerializerMethodField())):
        get_value = method

    return WithMethod


def author_if_any(self, book):
    with suppress(Exception):
        return book.author.name


def tables(cache):
    return {dependency.table for dependency in cache.payload.dependencies}


def test_a_key_alone_watches_no_other_table(declare):
    assert tables(declare(serializer(Book, "author"))) == {"library_book"}


def test_meta_depth_is_followed(declare):
    nested = serializer(Review, "book")
    nested.Meta.depth = 2
    review = Review.objects.create(book=BookFactory(), stars=1)
    assert declare(nested).get(review.pk).data["book"]["author"]["name"] == "Austen"


@pytest.mark.parametrize(
    ("method", "related", "table"),
    [
        (lambda self, book: book.author.name, [], "library_author"),
        (author_if_any, [], "library_author"),
        (lambda self, book: book.reviews.count(), [], "library_review"),
        (lambda self, book: book.reviews.filter(stars=5).count(), ["reviews"], "library_review"),
        (lambda self, book: Book.objects.count(), [], "library_book"),
    ],
)
def test_a_query_that_is_not_watched_is_refused_by_its_table(declare, method, related, table):
    cache = declare(with_method(Book, method), related=related)
    with pytest.raises(ImproperlyConfigured, match=f"WithMethod reads {table} in a way"):
        cache.get(BookFactory().pk)


@pytest.mark.parametrize(
    ("model", "relation", "table"),
    [(Book, "reviews", "library_review"), (Keeper, "staff", "zoo_keeper")],
)
def test_a_managers_join_is_refused_until_it_is_watched(
    declare, monkeypatch, model, relation, table
):
    row = BookFactory() if model is Book else Keeper.objects.create()
    counted = model.objects.annotate(count=Count(relation))
    monkeypatch.setattr(model._default_manager, "get_queryset", counted.all)
    shown = serializer(model, count=serializers.IntegerField())
    with pytest.raises(ImproperlyConfigured, match=f"reads {table} in a way"):
        declare(shown).get(row.pk)
    assert declare(shown, related=[relation]).get(row.pk).data == {"count": 0}


@pytest.mark.parametrize(
    "rows", [Sign.everything.filter(keeper__name="Ann"), Sign.everything.order_by("keeper__name")]
)
def test_a_managers_join_back_to_the_cached_row_is_harmless(declare, monkeypatch, rows):
    monkeypatch.setattr(Sign._default_manager, "get_queryset", rows.all)
    sign = Sign.everything.create(keeper=Keeper.objects.create(name="Ann"))
    entry = declare(serializer(Keeper, "sign_set")).get(sign.keeper_id)
    assert entry.data == {"sign_set": [sign.pk]}


@pytest.mark.parametrize(
    "rows",
    [
        Keeper.objects.filter(boss__name="Ann"),
        Keeper.objects.order_by("boss__name"),
        Keeper.objects.filter(boss__in=Keeper.objects.filter(name="Ann")),
    ],
)
def test_a_join_is_refused_though_another_relation_watches_its_table(declare, monkeypatch, rows):
    pk, shown = Keeper.objects.create().pk, serializer(Keeper, "friends")
    monkeypatch.setattr(Keeper._default_manager, "get_queryset", rows.all)
    with pytest.raises(ImproperlyConfigured, match="reads zoo_keeper in a way"):
        declare(shown).get(pk)


def test_a_row_whose_unconstrained_key_points_nowhere_is_not_missing(declare, monkeypatch):
    monkeypatch.setattr(Book.author.field, "db_constraint", False)
    book = BookFactory()
    Book.objects.update(author_id=0)
    entry = declare(serializer(Book, by=serializers.CharField(source="author.name"))).get(book.pk)
    book.delete()  # This table does have the constraint, which is checked when the test ends.
    assert entry.data == {"by": None}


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
    ],
)
def test_any_read_of_the_context_is_refused_when_it_happens(declare, method):
    with pytest.raises(ImproperlyConfigured, match="WithMethod uses its context"):
        declare(with_method(Book, method)).get(BookFactory().pk)


@pytest.mark.parametrize(
    ("shown", "field"),
    [
        (with_method(Book, lambda self, book: self.context["request"].user.pk), "value"),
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


def test_a_callers_language_and_time_zone_do_not_reach_the_payload(declare):
    def locale(self, book):
        return translation.get_language(), timezone.get_current_timezone_name()

    with translation.override("fr"), timezone.override("Asia/Tokyo"):
        entry = declare(with_method(Book, locale)).get(BookFactory().pk)
    assert entry.data == {"value": ["en-us", "UTC"]}


def test_a_misspelt_relation_is_refused_with_the_choices(declare):
    with pytest.raises(ImproperlyConfigured, match=r"no relation 'review'.*It has: reviews"):
        declare(serializer(Book, "title"), related=["review"])


def test_a_serializer_that_nests_itself_is_refused(declare):
    class Tree(serializer(Keeper, "name")):
        def get_fields(self):
            return {"staff": Tree(many=True)}

    with pytest.raises(ImproperlyConfigured, match="Tree nests without end"):
        declare(Tree)


@isolate_apps("zoo")
def test_keys_and_relations_that_cannot_be_watched_are_refused(declare):
    def model(name, **fields):
        return type(name, (models.Model,), {"__module__": "zoo.models", **fields})

    day = model("Day", id=models.DateField(primary_key=True))
    word = model("Word", id=models.TextField(primary_key=True, db_collation="NOCASE"))
    note = model("Note", about=GenericForeignKey())
    for shown, message in [
        (serializer(day, "id"), "its primary key is a DateField"),
        (serializer(word, "id"), "its primary key has a collation"),
        (serializer(note, about=serializers.CharField()), "zoo.Note.about cannot be watched"),
    ]:
        with pytest.raises(ImproperlyConfigured, match=message):
            declare(shown)


def test_a_manager_with_its_own_code_is_asked_at_each_load(declare, monkeypatch):
    sign, cache = Sign.objects.create(), declare(serializer(Sign, "id"))
    assert cache.load(sign.pk).body
    hidden = Sign.everything.filter(hidden=True)
    monkeypatch.setattr(type(Sign.objects), "get_queryset", lambda _: hidden)
    assert not cache.load(sign.pk).body


@isolate_apps("zoo")
def test_a_key_that_is_not_stored_as_python_knows_it_is_refused(declare):
    class Reversed(models.TextField):
        def from_db_value(self, value, *_):
            return value[::-1]

    class Parent(models.Model):
        id = Reversed(primary_key=True)

        class Meta:
            app_label = "zoo"

    class Child(models.Model):
        parent = models.ForeignKey(Parent, models.CASCADE)

        class Meta:
            app_label = "zoo"

    for model, related in [(Parent, []), (Child, ["parent"])]:
        with pytest.raises(ImproperlyConfigured, match=r"Parent\.id cannot be watched"):
            declare(serializer(model, "id"), related=related)


def test_rows_are_made_in_the_sites_time_zone_whoever_loads_them(declare):
    def note_zone(instance, **_):
        instance.zone = timezone.get_current_timezone_name()

    book, cache = BookFactory(), declare(with_method(Book, lambda self, book: book.zone))
    models.signals.post_init.connect(note_zone, Book)
    try:
        with timezone.override("Pacific/Auckland"):
            assert cache.load(book.pk).data["value"] == timezone.get_default_timezone_name()
    finally:
        models.signals.post_init.disconnect(note_zone, Book)
