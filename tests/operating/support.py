"""What the tests of operating share."""

from django.contrib.auth.models import Permission
from django.db import connection, transaction
from django.test import Client
from django.utils.html import strip_tags

from shops.cache.operating.states import states
from shops.cache.runtime import runtimes
from shops.cache.watching import triggers
from shops.caches import shop_cache
from tests.cache.support import sql
from tests.factories import UserFactory


def cached(rows, cache=shop_cache):
    return [state.entry is not None for state in states(cache, [row.pk for row in rows])]


def read(row, times=1, cache=shop_cache):
    for _ in range(times):
        cache.get(row.pk)


def write_unseen(statement, params=None):
    """A write that the triggers miss, such as a restore makes."""
    runtimes["default"].keeper.settle()
    with transaction.atomic():
        sql(statement, params)
        sql(f"DELETE FROM {triggers.TABLE}")


def rename_unseen(shop):
    write_unseen("UPDATE shops_shop SET name = 'unseen' WHERE id = %s", [shop.pk])


def staff(*codenames, **options):
    user, client = UserFactory(is_staff=True), Client(**options)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client.force_login(user)
    return client


def text_of(response):
    assert response.status_code == 200
    return " ".join(strip_tags(response.text.replace("><", "> <")).split())


def scripts_run(monkeypatch):
    """The names of the scripts that this process runs from now on."""
    store, names = runtimes["default"].store, []
    real = store.run
    monkeypatch.setattr(store, "run", lambda name, *args: names.append(name) or real(name, *args))
    return names


def drop_a_trigger():
    name = next(name for name, table in triggers._installed(connection) if table == "shops_shop")
    triggers._drop(connection, name, "shops_shop")
