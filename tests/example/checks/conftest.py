import json

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db import transaction
from django.db.models.signals import post_migrate
from rest_framework.renderers import JSONRenderer

from shops.cache import ModelCache, declaration
from shops.cache.payloads import dependencies
from shops.cache.watching import hook, keeper


@pytest.fixture(scope="session", autouse=True)
def quick_flushes():
    """No check needs permissions or content types, and making them is half the cost of a flush."""
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine must not pass for a database that hangs."""
    monkeypatch.setattr(keeper, "HUNG_S", 30)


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
