"""A list outlives an update that cannot change which rows it shows, nor any of those."""

import pytest
from django.db import connection
from django.db.models import Value
from django.db.models.functions import Replace

from shops.cache.changes import triggers
from shops.cache.changes.catalog import MAX_ROWS
from shops.cache.changes.drain import MAX_COLUMN_TAGS
from shops.cache.reads.narrowing import MAX_PAGE
from shops.cache.reads.read_set import MAX_COLUMN_TAGS as MAX_COLUMNS_READ
from shops.cache.reads.read_set import MAX_TAGS
from tests.cache.support import postgresql_only, sql, sqlite_only
from tests.reads.raw_queries import raw
from tests.zoo.declarations import book_cache, each, serializer
from tests.zoo.factories import AuthorFactory, BookFactory
from tests.zoo.fixtures import install_triggers, is_hit, update
from tests.zoo.models import Book, Sign, Tag

pytestmark = pytest.mark.usefixtures("every_column_compared")


@pytest.fixture
def books():
    author = AuthorFactory()
    return [BookFactory(author=author, title=title) for title in ("Emma", "Lady Susan", "Sanditon")]


@pytest.fixture(params=["a search", "one author's"])
def first_page(request, books, function_of):
    searches = request.param == "a search"
    rows = Book.objects.filter(
        **{"title__contains": "a"} if searches else {"author": books[0].author}
    )
    page = function_of(
        lambda: [(each.title, each.copies) for each in rows.order_by("title", "pk")[:1]]
    )
    assert page.get() == [("Emma", 1)]
    return page


def test_a_page_outlives_a_change_to_another_column_of_another_row(first_page, books):
    books[1].copies = 7
    books[1].save()  # It sets every column.
    assert (first_page.get(), first_page.loads) == ([("Emma", 1)], 1)


def test_a_page_sees_any_change_to_a_row_that_it_shows(first_page, books):
    update(books[0], copies=7)()
    assert first_page.get() == [("Emma", 7)]


def test_a_page_sees_another_row_move_onto_it(first_page, books):
    update(books[2], title="Amelia")()
    assert first_page.get() == [("Amelia", 1)]


def test_a_page_sees_a_new_row(first_page, books):
    BookFactory(author=books[0].author, title="Amelia")
    assert first_page.get() == [("Amelia", 1)]


def test_a_page_sees_one_row_move_in_a_statement_that_changes_many(first_page, books):
    Book.objects.bulk_create(
        Book(author=books[0].author, title="z") for _ in range(MAX_COLUMN_TAGS)
    )
    first_page.get()
    renamed = Replace("title", Value("Sand"), Value("Car"))
    Book.objects.exclude(title="Emma").update(copies=2, title=renamed)
    assert first_page.get() == [("Cariton", 2)]


def test_a_page_of_one_key_outlives_any_write_under_another(books, function_of):
    page = function_of(lambda: list(books[0].author.book_set.order_by("title", "pk")[:1]))
    page.get()
    update(BookFactory(), title="Amelia")()
    assert (page.get(), page.loads) == (books[:1], 1)


def test_a_page_of_very_many_keys_still_outlives_writes_under_another(books, function_of):
    authors = [books[0].author_id, *range(-MAX_TAGS // 2, -MAX_COLUMNS_READ)]
    page = function_of(
        lambda: list(Book.objects.filter(author__in=authors).order_by("title", "pk")[:1])
    )
    page.get()
    BookFactory()
    assert (page.get(), page.loads) == (books[:1], 1)


def test_a_long_slice_of_one_key_outlives_writes_under_another(books, function_of):
    author = books[0].author
    Book.objects.bulk_create(Book(author=author) for _ in range(MAX_PAGE))
    count = function_of(lambda: len(author.book_set.order_by("pk")[: 2 * MAX_PAGE]))
    count.get()
    BookFactory()
    assert (count.get(), count.loads) == (MAX_PAGE + 3, 1)


def test_a_page_outlives_an_update_that_its_subquery_of_the_same_table_ignores(books, function_of):
    rows = Book.objects.filter(title__in=Book.objects.values("title")).order_by("pk")
    page = function_of(lambda: list(rows[:1]))
    page.get()
    update(books[2], copies=7)()
    assert (page.get(), page.loads) == (books[:1], 1)


def test_a_count_outlives_updates_to_columns_that_it_does_not_name(books, function_of):
    count = function_of(Book.objects.filter(copies__gt=1).count)
    count.get()
    update(books[0], title="Persuasion")()
    assert (count.get(), count.loads) == (0, 1)
    update(books[0], copies=2)()
    assert count.get() == 1
    books[0].delete()
    assert count.get() == 0


def test_a_list_too_long_to_name_its_rows_sees_a_change_to_its_last(function_of):
    *_, last = Tag.objects.bulk_create(Tag() for _ in range(MAX_PAGE + 5))
    name = function_of(lambda: [each.name for each in Tag.objects.order_by("pk")][-1])
    assert name.is_stored()
    update(last, name="last")()
    assert name.get() == "last"


def test_a_long_join_depends_on_just_the_few_rows_that_it_leads_to(function_of):
    first, last = AuthorFactory.create_batch(2)
    Book.objects.bulk_create(Book(author=each) for each in [*[first] * (MAX_TAGS + 5), last])
    rows = Book.objects.values_list("author", "author__name").order_by("pk")
    name = function_of(lambda: list(rows.all())[-1][1])
    name.get()
    update(AuthorFactory(), name="Eliot")()
    assert (name.get(), name.loads) == (last.name, 1)
    update(last, name="Woolf")()
    assert name.get() == "Woolf"


def test_invalidating_a_row_drops_a_count_of_its_table(books, function_of):
    count = function_of(Book.objects.count)
    count.get()
    book_cache.invalidate([books[0].pk])
    assert (count.get(), count.loads) == (3, 2)


def test_a_row_that_a_batch_finds_without_a_key_belongs_to_its_holder(declare, monkeypatch):
    monkeypatch.setattr(triggers, "key_columns", lambda model: [model._meta.pk.column])
    install_triggers()
    first, second = BookFactory.create_batch(2)
    note, cache = second.notes.create(), declare(serializer(Book, notes=each("text")))
    cache.get_many([first.pk, second.pk])
    update(note, text="Torn")()
    assert cache.get(second.pk).data == {"notes": ["Torn"]}
    assert is_hit(cache.get(first.pk))
    update(note, object_id=first.pk)()
    assert cache.get(first.pk).data == {"notes": ["Torn"]}


def test_a_column_inside_a_json_operator_counts(function_of):
    Sign.everything.create(extra={"lit": 1})
    query = "SELECT count(*) FROM zoo_sign WHERE coalesce(extra -> 'lit', NULL) IS NULL"
    count = function_of(raw(query))
    assert count.is_stored()
    Sign.everything.update(extra={})
    assert count.get() == [(1,)]


@pytest.fixture
def add_column(zoo):
    def add(definition, *, then_migrate=True):
        sql(f"ALTER TABLE zoo_tag ADD COLUMN more {definition}")
        if then_migrate and connection.vendor == "sqlite":
            sql("CREATE INDEX more ON zoo_tag (more)")
        if then_migrate:
            install_triggers()

    yield add
    triggers.lift(connection)
    sql("DROP INDEX IF EXISTS more")
    sql("ALTER TABLE zoo_tag DROP COLUMN more")


@pytest.mark.parametrize(
    ("definition", "before", "after"),
    [
        pytest.param("text COLLATE NOCASE", "'a'", "'A'", marks=sqlite_only),
        pytest.param("", "1", "1.0", marks=sqlite_only),
        pytest.param("numeric", "1.0", "1.00", marks=postgresql_only),
        pytest.param("json", "NULL", "'null'", marks=postgresql_only),
        pytest.param("point", "'(1,2)'", "'(2,1)'", marks=postgresql_only),
    ],
)
def test_a_change_between_values_that_compare_as_equal_or_not_at_all_counts(
    add_column, function_of, definition, before, after
):
    add_column(definition)
    sql(f"INSERT INTO zoo_tag (name, more) VALUES ('', {before})")
    read = raw("SELECT CAST(more AS text) FROM zoo_tag ORDER BY id")
    cache = function_of(read)
    assert cache.is_stored()
    old = cache.get()
    sql(f"UPDATE zoo_tag SET more = {after}")
    assert old != cache.get() == read()


def test_a_generated_column_changes_with_the_one_that_it_comes_from(add_column, function_of):
    stored = "STORED" if connection.vendor == "postgresql" else ""
    add_column(f"text GENERATED ALWAYS AS (upper(name)) {stored}")
    tag, cache = Tag.objects.create(), function_of(raw("SELECT more FROM zoo_tag ORDER BY id"))
    assert cache.is_stored()
    update(tag, name="new")()
    assert cache.get() == [("NEW",)]


def test_a_column_added_by_hand_is_cached_and_its_changes_are_seen(add_column, function_of):
    Tag.objects.create()
    add_column("integer", then_migrate=False)
    cache = function_of(raw("SELECT more FROM zoo_tag ORDER BY id"))
    assert cache.is_stored()
    sql("UPDATE zoo_tag SET more = 1")
    assert cache.get() == [(1,)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, copies AS title FROM zoo_book ORDER BY title DESC, id LIMIT 1",
        "SELECT id, copies FROM zoo_book ORDER BY 2 DESC, id LIMIT 1",
        "SELECT * FROM (SELECT id, copies FROM zoo_book) b ORDER BY 2 DESC, 1 LIMIT 1",
        "SELECT * FROM (SELECT id, copies FROM zoo_book WHERE author_id = %s LIMIT 9) b "
        "ORDER BY 2 DESC, 1 LIMIT 1",
        "SELECT * FROM (SELECT * FROM zoo_book) b ORDER BY 3 DESC, 1 LIMIT 1",
    ],
)
def test_a_column_that_chooses_under_another_name_or_none_counts(books, function_of, query):
    top = function_of(raw(query, [books[0].author_id] * query.count("%s")))
    assert top.is_stored()
    update(books[2], copies=7)()
    assert top.get()[0][0] == books[2].pk


@postgresql_only
def test_a_query_that_uses_the_whole_row_uses_every_column(books, function_of):
    count = function_of(raw("SELECT count(*) FROM zoo_book b WHERE b::text LIKE '%Amelia%'"))
    assert count.is_stored()
    update(books[0], title="Amelia")()
    assert count.get() == [(1,)]


def test_a_count_sees_a_write_of_too_many_rows_to_record(function_of):
    count = function_of(Tag.objects.count)
    assert count.is_stored()
    Tag.objects.bulk_create(Tag() for _ in range(MAX_ROWS + 1))
    assert count.get() == MAX_ROWS + 1


def test_a_returned_row_whose_only_key_is_null_still_counts(add_column, function_of, monkeypatch):
    monkeypatch.setattr(triggers, "key_columns", lambda model: ["more"])  # As with a date for a pk.
    add_column("integer")
    tag, cache = Tag.objects.create(), function_of(raw("SELECT more, name FROM zoo_tag"))
    assert cache.is_stored()
    update(tag, name="new")()
    assert cache.get() == [(None, "new")]
