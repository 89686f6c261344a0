"""What `manage.py check` and `migrate` say about the servers, and when they keep quiet."""

import re
import socket

import django
import pytest
from django.core import checks
from django.core.management import call_command
from django.db import connection

from shops.cache.changes import triggers
from shops.cache.operating.redis_permissions import COMMANDS
from tests.cache.test_triggers import drop_trigger
from tests.servers import HOST, ROOT, Proxy, RedisServer, current_servers, environment, manage


def found(databases=("default",)):
    messages = checks.run_checks(databases=databases)
    return {each.id: each.msg for each in messages if each.id.startswith("shopcache")}


def use_redis(settings, url):
    settings.CACHES = {"default": settings.CACHES["default"] | {"LOCATION": url}}


def test_a_check_of_the_database_names_the_table_that_lacks_a_trigger(live_cache):
    assert found() == {}

    drop_trigger()
    try:
        result = manage("check", "--database=default")
    finally:
        call_command("migrate", verbosity=0)

    assert "shopcache.W003) Triggers are missing or changed on shops_shop," in result.stderr
    assert found() == {}


def test_a_plain_check_reaches_neither_server():
    with socket.create_server((HOST, 0)) as listener:
        address = f"{HOST}:{listener.getsockname()[1]}"
        urls = {"DATABASE_URL": f"postgresql://{address}/shops", "REDIS_URL": f"redis://{address}"}

        assert manage("check", env=environment(**current_servers() | urls)).stderr == ""

        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_check_names_each_command_that_the_acl_refuses(live_cache, settings):
    with RedisServer() as server, server.client() as client:
        use_redis(settings, server.url)
        for command in COMMANDS:
            client.execute_command("ACL SETUSER default", "+@all", f"-{command}")
            assert re.search(rf"[+']{command}\b", found()["shopcache.W004"])
        client.execute_command("ACL SETUSER default", "+@all", "-info", "-time")
        assert found() == {}


def test_a_missing_command_is_named_even_before_the_first_migration(
    live_cache, settings, monkeypatch
):
    monkeypatch.setattr(triggers, "has_change_table", lambda connection: False)
    with RedisServer("--rename-command", "XADD", "") as server:
        use_redis(settings, server.url)

        assert "+xadd" in found()["shopcache.W004"]


def test_the_check_knows_every_command_that_a_script_calls():
    scripts = "".join(path.read_text() for path in (ROOT / "shops").rglob("*.lua"))
    called = {name.lower() for name in re.findall(r"redis\.p?call\('(\w+)'", scripts)}

    assert "hmget" in called
    assert called <= set(COMMANDS) - {"info", "time"}


def test_a_check_reports_a_cache_backend_that_is_not_django_redis(live_cache, settings):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}

    assert list(found()) == ["shopcache.W001"]


def test_a_check_reports_a_database_that_has_no_triggers(monkeypatch):
    monkeypatch.setattr(connection, "vendor", "mysql")

    assert "mysql" in found(None)["shopcache.W002"]


@pytest.mark.own_servers
def test_a_check_passes_while_the_database_is_down(redis_server):
    nothing_listens = Proxy(redis_server).port
    url = f"postgresql://postgres@{HOST}:{nothing_listens}/shops"

    env = environment(**current_servers() | {"DATABASE_URL": url})
    result = manage("check", "--tag=database", "--database=default", env=env)

    assert result.stderr == ""


@pytest.mark.own_servers
def test_check_and_migrate_are_quiet_on_a_fresh_site_whose_redis_is_not_running(tmp_path):
    fresh = environment(SHOPSITE_DATA_DIR=tmp_path)

    assert manage("check", env=fresh).stderr == ""
    if django.VERSION < (6, 1):  # From then on, Django's own checks create the file.
        assert not list(tmp_path.glob("*.sqlite3"))
    assert [manage("migrate", env=fresh).stderr for _ in range(2)] == ["", ""]
