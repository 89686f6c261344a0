from contextlib import ExitStack
from functools import partial

import pytest
from django.apps import apps
from django.db import connection

from shops.cache import cached
from tests.cache.support import sql
from tests.zoo.declarations import serializer, with_method
from tests.zoo.fixtures import *  # noqa: F403
from tests.zoo.fixtures import install_triggers
from tests.zoo.models import Tag, Tour


class Cached:
    """Some work behind the cache, and how often it has been done."""

    def __init__(self, work):
        self.loads, self._work = 0, work

    def load(self):
        self.loads += 1
        return self._work()

    def is_stored(self):
        self.get()
        loads = self.loads
        self.get()
        return self.loads == loads


@pytest.fixture
def function_of(zoo):
    def make(work, **options):
        made = Cached(work)
        made.get = cached(**options)(lambda: made.load())
        return made

    return make


@pytest.fixture(params=["function", "row"])
def cache_of(request, function_of, declare):
    """Puts work behind @cached, or into a method of a ModelCache's serializer."""

    def make(work):
        made, pk = Cached(work), Tag.objects.create().pk
        cache = declare(with_method(Tag, lambda self, tag: made.load()))
        made.get = lambda: cache.get(pk).data["value"]
        return made

    return function_of if request.param == "function" else make


@pytest.fixture(params=["function", "row", "batch"])
def name_of(request, declare):
    """`name_of(model)(pk)` is the cached name of that row, or None."""

    def make(model=Tour):
        cache = declare(serializer(model, "name"))

        @cached
        def function(pk):
            return model.objects.filter(pk=pk).values_list("name", flat=True).first()

        def row(pk):
            entry = cache.get(pk) if request.param == "row" else cache.get_many([pk, 0])[0]
            return entry.data and entry.data["name"]

        return function if request.param == "function" else row

    return make


@pytest.fixture
def every_column_compared(undo):
    """On SQLite, by an index that no model knows of."""
    if connection.vendor == "sqlite":
        for model in apps.get_app_config("zoo").get_models():
            columns = ", ".join(f'"{each.column}"' for each in model._meta.local_concrete_fields)
            if columns and not model._meta.proxy:
                undo(f"DROP INDEX every_{model.__name__}")
                sql(f"CREATE INDEX every_{model.__name__} ON {model._meta.db_table} ({columns})")
        install_triggers()


@pytest.fixture
def undo(zoo):
    """Runs a statement when the test ends, the last given first."""
    with ExitStack() as stack:
        yield partial(stack.callback, sql)
