"""What the tests of operating share."""

from unittest import mock

from django.contrib.auth.models import Permission
from django.db import connection
from django.test import Client
from django.utils.html import strip_tags

from shops.cache.changes import drain, triggers
from shops.cache.operating.states import catch_up, states
from shops.cache.sources.wiring import wiring_of
from shops.caches import shop_cache
from tests.cache.support import sql
from tests.factories import UserFactory

LIST, PAGE = "/admin/shops/shop/", "/admin/shopcache/overview/"


def cached(rows, cache=shop_cache):
    return [state.entry is not None for state in states(cache, [row.pk for row in rows])]


def read(row, times=1, cache=shop_cache):
    for _ in range(times):
        cache.get(row.pk)


def write_unseen(statement, params=None):
    """A write that invalidates nothing, which leaves its entries wrong."""
    catch_up("default")
    with mock.patch.object(drain, "_tags", return_value=set()):
        sql(statement, params)
        catch_up("default")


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


def row_page(client, shop):
    return text_of(client.get(f"{LIST}{shop.pk}/change/"))


def calls_of(monkeypatch, owner, name):
    """The arguments of each call of that method from now on."""
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


def steps_run(monkeypatch):
    """Gives a function that lists the steps of cache.lua that this process has run since."""
    calls = calls_of(monkeypatch, wiring_of("default").client, "run")
    return lambda: [step for step, *_ in calls]


def drop_a_trigger():
    name = min(triggers.read_catalog(connection).tables["shops_shop"].triggers)
    sql(f'DROP TRIGGER "{name}"' + " ON shops_shop" * (connection.vendor == "postgresql"))
