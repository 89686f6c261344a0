"""Whatever is read and whatever is written, the cached result is the uncached one.

For a longer search: SEEDS=50 make test ARGS=tests/reads/test_random_reads.py
"""

import os
from random import Random

import pytest
from django.db import connection
from django.db.models import Q
from django.test.utils import CaptureQueriesContext

from shops.cache import cached
from shops.cache.sources.rows.relations import is_to_many
from tests.reads.random_queries import Queries, relations
from tests.reads.random_rows import MODELS, columns, fill, values_of, write
from tests.reads.raw_queries import raw_queries
from tests.zoo.declarations import serializer
from tests.zoo.fixtures import is_hit, ruled
from tests.zoo.models import Author, Book, Country, Keeper, Record, Review, Stop, Tag, Tour

pytestmark = [
    pytest.mark.usefixtures("every_column_compared"),
    pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1)))),
]


def sql_of(query):
    with CaptureQueriesContext(connection) as captured:
        query()
    return [each["sql"] for each in captured]


def compare(queries, writes):
    """Returns the share of entries that outlived a write to a table which they had read."""
    loaded, survived, exposed = set(), 0, 0

    @cached
    def read(number):
        loaded.add(number)
        return queries[number]()

    texts = [" ".join(sql_of(query)) for query in queries]
    for number in [*range(len(queries))] * 2:  # Keys change once a load has met a tour's manager.
        read(number)
    loaded.clear()
    for number in range(len(queries)):
        read(number)
        assert not loaded, f"Not cached: {texts[number]}"
    for model, done in writes:
        loaded.clear()
        for number, query in enumerate(queries):
            assert read(number) == query(), f"After {done}: {sql_of(query)}"
            if model._meta.db_table in texts[number]:
                exposed += 1
                survived += number not in loaded
    return survived / exposed


def test_orm_queries(seed):
    fill(random := Random(seed))
    queries = [Queries(random).any() for _ in range(100)]
    assert compare(queries, (write(random) for _ in range(30))) > 0.15


def test_raw_sql(seed):
    fill(random := Random(seed))
    models = [Author, Author, Author, Book, Book, Country, Keeper, Record, Review, Tag]
    writes = (write(random, models) for _ in range(100))
    assert compare(list(raw_queries(random)), writes) > 0.05


def nested(random, model, depth):
    """A serializer of every column of the model, and of some of its relations."""
    fields, choices = {}, list(relations(model).items())
    for attribute, field in random.sample(choices, min(len(choices), depth)):
        inner = nested(random, field.related_model, depth - 1)
        fields[f"with_{attribute}"] = inner(
            source=attribute, many=is_to_many(field), allow_null=not is_to_many(field)
        )
    return serializer(model, *(field.attname for field in columns(model)), **fields)


RULES = {
    "no filter": lambda rows: rows,
    "a filter by key": lambda rows: rows.filter(pk__in=[1, 2, 3, 5]),
    "a filter by name": lambda rows: rows.filter(~Q(name="a")),
}


@pytest.mark.parametrize("rule", RULES)
def test_batches_of_rows(seed, rule, declare):
    fill(random := Random(f"{seed} {rule}"))
    models = [Tour, Stop, Keeper] * 2 if rule != "no filter" else MODELS[:-2]
    caches = [declare(nested(random, model, depth=2)) for model in models]
    hits = reads = 0
    with ruled(Tour, RULES[rule]), ruled(Stop, RULES[rule]):
        for _ in range(20):
            _, done = write(random, MODELS if rule == "no filter" else models)
            for cache in caches:
                pks = values_of(cache.model._meta.pk)
                entries = cache.get_many(pks)
                truth = cache.uncached([cache.ids.name(pk) for pk in pks]).values()
                assert [each.data for each in entries] == [each.data for each in truth], done
                hits, reads = hits + sum(map(is_hit, entries)), reads + len(pks)
    assert hits / reads > 0.3
