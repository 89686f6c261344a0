import json

import pytest
from django.db import transaction
from rest_framework.renderers import JSONRenderer

from shops.cache import ModelCache, declaration, dependencies, hook


def is_hit(entry):
    return entry.source in {"memory", "redis"}


@pytest.fixture
def declare(monkeypatch):
    """ModelCache for one test. A relation that no other cache has gets no triggers."""
    monkeypatch.setattr(declaration, "_declared", [])
    monkeypatch.setitem(dependencies.watched, "default", dependencies.watched["default"])
    yield ModelCache
    hook.watched_tables.cache_clear()


@pytest.fixture
def changes(transactional_db):
    """Assert that each write changes a cached row's payload, to what plain DRF would render."""

    def uncached(cache, pk):
        with transaction.atomic():
            row = cache.model._default_manager.filter(pk=pk).first()
            return row and json.loads(JSONRenderer().render(cache.serializer_class(row).data))

    def check(cache, pk, *writes):
        for number, write in enumerate(writes, 1):
            cache.get(pk)
            before = cache.get(pk)
            assert is_hit(before)
            write()
            assert before.data != cache.get(pk).data == uncached(cache, pk), f"write {number}"

    return check
