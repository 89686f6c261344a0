"""What `manage.py check` and `migrate` say about the servers, and when they keep quiet."""

import django
import pytest
from django.core import checks
from django.core.management import call_command
from django.db import connection

from shops.cache.watching import triggers
from tests.servers import HOST, Proxy, RedisServer, current_servers, environment, manage


def found():
    return {each.id: each.msg for each in checks.run_checks() if each.id.startswith("shopcache")}


def test_a_plain_check_names_the_table_that_lacks_a_trigger(live_cache):
    assert found() == {}
    name = next(name for name, table in triggers._installed(connection) if table == "shops_shop")

    triggers._drop(connection, name, "shops_shop")
    try:
        result = manage("check")
    finally:
        call_command("migrate", verbosity=0)

    assert "shopcache.W003) Triggers are missing or disabled on shops_shop." in result.stderr
    assert found() == {}


def test_a_check_reports_a_redis_that_cannot_run_the_cache(live_cache, settings):
    with RedisServer("--rename-command", "RPUSH", "") as server:
        settings.CACHES = {"default": settings.CACHES["default"] | {"LOCATION": server.url}}

        assert list(found()) == ["shopcache.W004"]


def test_a_check_reports_a_cache_backend_that_is_not_django_redis(live_cache, settings):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}

    assert list(found()) == ["shopcache.W001"]


def test_a_check_reports_a_database_that_has_no_triggers(monkeypatch):
    monkeypatch.setattr(connection, "vendor", "mysql")

    assert "mysql" in found()["shopcache.W002"]


@pytest.mark.own_servers
def test_a_check_passes_while_the_database_is_down(redis_server):
    nothing_listens = Proxy(redis_server).port
    url = f"postgresql://postgres@{HOST}:{nothing_listens}/shops"

    result = manage("check", env=environment(**current_servers() | {"DATABASE_URL": url}))

    assert result.stderr == ""


@pytest.mark.own_servers
def test_check_and_migrate_are_quiet_on_a_fresh_site_whose_redis_is_not_running(tmp_path):
    fresh = environment(SHOPSITE_DATA_DIR=tmp_path)

    assert manage("check", env=fresh).stderr == ""
    if django.VERSION < (6, 1):  # From then on, Django's own checks create the file.
        assert not list(tmp_path.glob("*.sqlite3"))
    assert [manage("migrate", env=fresh).stderr for _ in range(2)] == ["", ""]
