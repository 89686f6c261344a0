"""Import these into a conftest.py with *, and give the tests `zoo`."""

import json
from contextlib import contextmanager

import pytest
from django.contrib.auth.management import create_permissions
from django.core.management import call_command
from django.db import connection, connections
from django.db.models.signals import post_migrate
from rest_framework.renderers import JSONRenderer

from shops.cache import ModelCache
from shops.cache.changes import triggers, watched
from shops.cache.sources import declaration, wiring
from shops.cache.sources.rows import model_cache
from tests.cache.conftest import live_cache, no_timer, outsider, redis  # noqa: F401
from tests.zoo.declarations import CACHES, WATCHED, declaring
from tests.zoo.models import Note, Record, Stop, Tour, manager_rules

PERMISSIONS = "django.contrib.auth.management.create_permissions"


def is_hit(entry):
    return entry.source in {"memory", "redis"}


def uncached(cache, pk):
    """What plain DRF renders for that row."""
    row = cache.model._default_manager.filter(pk=pk).first()
    return row and json.loads(JSONRenderer().render(cache.serializer_class(row).data))


def update(row, **values):
    return lambda: type(row)._base_manager.filter(pk=row.pk).update(**values)


def install_triggers(connection=connection):
    """As `migrate` does."""
    triggers.reconcile(connection, migrated=False)
    wiring.reset()


@contextmanager
def ruled(model, rule):
    """Inside, the default manager of a Tour or a Stop gives `rule(queryset)`."""
    token = manager_rules.set(manager_rules.get({}) | {model: rule})
    try:
        yield
    finally:
        manager_rules.reset(token)


@pytest.fixture(scope="module")
def zoo_declared(django_db_setup, django_db_blocker):
    # No test here needs permissions, and making them is much of the cost of a flush.
    post_migrate.disconnect(dispatch_uid=PERMISSIONS)
    with declaring():
        model_cache._declared.extend(CACHES)
        declaration.declarations |= {cache.label: cache.declaration for cache in CACHES}
        watched.watch([*WATCHED, Note, Record, Stop, Tour])
        with django_db_blocker.unblock():
            install_triggers()
        yield
    post_migrate.connect(create_permissions, dispatch_uid=PERMISSIONS)
    with django_db_blocker.unblock():
        call_command("flush", interactive=False)


@pytest.fixture
def zoo(zoo_declared, live_cache):  # noqa: F811
    """An empty cache, and the zoo's tables watched: all but Site's and House's."""
    with declaring():
        yield


@pytest.fixture
def declare(zoo):
    """ModelCache, and then `migrate`."""

    def run(*args, **options):
        before = set(watched.watched_models())
        cache = ModelCache(*args, **options)
        if set(watched.watched_models()) != before or cache.database != "default":
            for database in {"default", cache.database}:
                install_triggers(connections[database])
        return cache

    return run


@pytest.fixture
def changes(zoo):
    """Assert that each write changes a cached row's payload, to what plain DRF would render."""

    def check(cache, pk, *writes):
        for number, write in enumerate(writes, 1):
            cache.get(pk)
            before = cache.get(pk)
            assert is_hit(before), before.cause
            write()
            assert before.data != cache.get(pk).data == uncached(cache, pk), f"write {number}"

    return check
