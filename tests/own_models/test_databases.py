import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from rest_framework.generics import RetrieveAPIView

from shops.cache.views import CachedRetrieveMixin
from tests.zoo.declarations import RecordsApart, book_cache, serializer, text
from tests.zoo.factories import BookFactory
from tests.zoo.models import Author, Book, Record, Review

pytestmark = [
    pytest.mark.usefixtures("zoo"),
    pytest.mark.django_db(transaction=True, databases=["default", "second"]),
]


class BookDetail(CachedRetrieveMixin, RetrieveAPIView):
    cache = book_cache


class ReadsFromTheReplica:
    def db_for_read(self, model, **hints):
        return "second"

    def db_for_write(self, model, **hints):
        return "default"


@pytest.fixture
def book(settings):
    """A book, and a replica that has stopped just after it was made."""
    book = BookFactory()
    Author.objects.using("second").create(pk=book.author_id, name="Austen")
    Book.objects.using("second").create(pk=book.pk, author_id=book.author_id, title="Emma")
    settings.DATABASE_ROUTERS = [ReadsFromTheReplica()]
    return book


def test_a_lagging_replica_is_never_read(book):
    book_cache.get(book.pk)
    Author.objects.update(name="Eliot")
    assert Author.objects.get().name == "Austen"
    assert book_cache.get(book.pk).data["author"] == "Eliot"
    Review.objects.create(book=book, stars=5)
    book.tags.create(name="novel")
    entry = book_cache.get(book.pk)
    assert (entry.data["stars"], entry.data["tags"]) == ([5], ["novel"])
    assert book_cache.load(book.pk).etag == entry.etag


def test_a_change_finds_a_book_that_the_replica_lacks(book):
    new = BookFactory()
    assert book_cache.get(new.pk).data["author"] == "Austen"
    Author.objects.filter(pk=new.author_id).update(name="Eliot")
    assert book_cache.get(new.pk).data["author"] == "Eliot"


def test_a_lagging_replica_grants_no_access_to_a_newer_payload(book, rf):
    view = BookDetail.as_view(queryset=Book.objects.filter(copies__gt=0))
    assert view(rf.get("/"), pk=book.pk).status_code == 200
    Book.objects.update(copies=0, title="Withdrawn")
    assert view(rf.get("/"), pk=book.pk).status_code == 404


def test_a_model_in_a_second_database_is_cached_and_invalidated(changes, declare, settings):
    settings.DATABASE_ROUTERS = [RecordsApart()]
    record_cache = declare(serializer(Record, "text"))
    record = Record(pk=1, text="Fed")
    changes(record_cache, 1, record.save, lambda: Record.objects.update(text="Washed"))
    with transaction.atomic(using="second"):
        Record.objects.update(text="Never")
        assert record_cache.get(1).data == {"text": "Never"}
        transaction.set_rollback(True, using="second")
    assert record_cache.get(1).data == {"text": "Washed"}


def test_a_relation_into_another_database_is_refused(declare, settings):
    settings.DATABASE_ROUTERS = [RecordsApart()]
    with pytest.raises(ImproperlyConfigured, match=r"zoo\.Keeper, which is in another database"):
        declare(serializer(Record, keeper=text("keeper.name")))
