from contextlib import ExitStack
from functools import partial

import pytest

from shops.cache import cached
from tests.cache.support import sql
from tests.zoo.declarations import serializer, with_method
from tests.zoo.fixtures import *  # noqa: F403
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
def undo(zoo):
    """Runs a statement when the test ends, the last given first."""
    with ExitStack() as stack:
        yield partial(stack.callback, sql)
