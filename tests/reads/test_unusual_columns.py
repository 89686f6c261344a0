"""Columns with awkward names, columns that the parser misreads, and columns whose values tie."""

import pytest
from django.db import connection

from tests.cache.support import postgresql_only, sql
from tests.reads.raw_queries import raw
from tests.zoo.factories import AuthorFactory, BookFactory
from tests.zoo.fixtures import install_triggers, update
from tests.zoo.models import Author, Book, Country

pytestmark = pytest.mark.usefixtures("zoo")


@pytest.fixture
def add_to_countries(undo):
    def add(names, kind):
        for name in names:
            undo(f'ALTER TABLE zoo_country DROP COLUMN "{name}"')
            sql(f'ALTER TABLE zoo_country ADD COLUMN "{name}" {kind}')
        if connection.vendor == "sqlite":  # So that its trigger compares them.
            undo("DROP TRIGGER shopwatch_zoo_country_update")
            undo("DROP INDEX more")
            sql(f"""CREATE INDEX more ON zoo_country ("{'", "'.join(names)}")""")
        install_triggers()

    return add


def test_a_column_may_have_any_name(add_to_countries, function_of):
    # The triggers' own SQL has the first few, and neither database folds the capital of the last.
    names = ["o", "n", "names", "change", "column1", "order", "It's", "Название"]
    add_to_countries(names, "jsonb")
    Country.objects.bulk_create([Country(), Country()])
    for name in names:
        count = function_of(raw(f"""SELECT count("{name}" -> 'a') FROM zoo_country"""))
        assert count.is_stored()
        sql(f"""UPDATE zoo_country SET "{name}" = '{{"a": 1}}'""")
        assert count.get() == [(2,)], name


@pytest.mark.parametrize(
    ("kind", "condition", "value"),
    [
        ("jsonb", "coalesce(more -> 'a', NULL)", '{"a": 1}'),
        pytest.param(
            "text", "date_trunc(more, TIMESTAMP '2001-02-03')", "day", marks=postgresql_only
        ),
    ],
)
def test_a_filter_on_a_joined_table_counts_though_the_parser_misreads_it(
    add_to_countries, function_of, kind, condition, value
):
    add_to_countries(["more"], kind)
    BookFactory(author=AuthorFactory(country=Country.objects.create()))
    rows = function_of(
        raw(
            "SELECT a.id, c.id FROM zoo_book b JOIN zoo_author a ON a.id = b.author_id "
            f"LEFT JOIN zoo_country c ON c.id = a.country_id WHERE {condition} IS NOT NULL"
        )
    )
    assert rows.is_stored()
    sql("UPDATE zoo_country SET more = %s", [value])
    assert len(rows.get()) == 1
    Author.objects.update(country=None)
    assert rows.get() == []
    Author.objects.update(country=Country.objects.get())
    assert len(rows.get()) == 1


def test_a_page_of_every_column_may_be_ordered_by_a_columns_number(function_of):
    assert function_of(raw("SELECT * FROM zoo_book ORDER BY 3 LIMIT 2 OFFSET 2")).is_stored()


@postgresql_only
@pytest.mark.parametrize("by_key", [False, True])
@pytest.mark.parametrize(("order", "loads"), [([], 2), (["title"], 2), (["title", "pk"], 1)])
def test_a_later_page_sees_an_earlier_row_move_among_its_ties(function_of, by_key, order, loads):
    first, *_ = BookFactory.create_batch(3, author=AuthorFactory(), title="Emma")
    books = (first.author.book_set if by_key else Book.objects).order_by(*order)
    page = function_of(lambda: list(books.values_list()[1:3]))
    page.get()
    update(first, copies=2)()
    assert (page.get(), page.loads) == (list(books.values_list()[1:3]), loads)


@postgresql_only
def test_an_unordered_list_keeps_up_with_the_databases_order(function_of):
    first, _ = BookFactory(title="Emma"), BookFactory(title="Sanditon")
    titles = function_of(lambda: list(Book.objects.values_list("title", flat=True)))
    titles.get()
    update(first, copies=2)()
    assert titles.get() == ["Sanditon", "Emma"]
