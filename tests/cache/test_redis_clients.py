"""The cache works with however a project has set up django-redis."""

import re

import pytest
from django_redis.pool import ConnectionFactory

from shops.cache.redis.client import _SCRIPT
from shops.cache.sources.rows.query import Query
from shops.caches import shop_cache
from tests.cache.support import name_of, rename, script

pytestmark = pytest.mark.usefixtures("no_timer")

SET_UPS = {
    "ShardClient": lambda url: {
        "LOCATION": [url, url[:-1] + "1"],
        "OPTIONS": {"CLIENT_CLASS": "django_redis.client.ShardClient"},
    },
    "HerdClient": lambda url: {"OPTIONS": {"CLIENT_CLASS": "django_redis.client.HerdClient"}},
    "decoding in the URL": lambda url: {"LOCATION": f"{url}?decode_responses=True"},
    "decoding in the pool": lambda url: {
        "OPTIONS": {"CONNECTION_POOL_KWARGS": {"decode_responses": True}}
    },
    "decoding in the client": lambda url: {
        "OPTIONS": {"REDIS_CLIENT_KWARGS": {"decode_responses": True}}
    },
    "RESP3": lambda url: {"LOCATION": f"{url}?protocol=3"},
    "JSON and zlib": lambda url: {
        "OPTIONS": {
            "SERIALIZER": "django_redis.serializers.json.JSONSerializer",
            "COMPRESSOR": "django_redis.compressors.zlib.ZlibCompressor",
        }
    },
}


@pytest.fixture
def use_cache(settings, redis_server, monkeypatch):
    def use(params):
        monkeypatch.setattr(ConnectionFactory, "_pools", {})  # Which keep a URL's first options.
        stock = {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": redis_server.url}
        settings.CACHES = {"default": stock | params}

    return use


@pytest.mark.parametrize("set_up", SET_UPS)
def test_entries_are_stored_awaited_and_invalidated(
    shop, use_cache, redis_server, new_process, spawn, pause, caplog, set_up
):
    use_cache(SET_UPS[set_up](redis_server.url))
    other, load = new_process(), pause(Query, "rows")
    first = spawn(shop_cache.get, shop.pk)
    load.reached()
    waiting = pause(other.wiring.client, "run", when=script("enlist"))
    second = spawn(other.get, shop.pk)
    waiting.reached()
    load.open()
    assert first.result().source == "rebuilt"
    waiting.open()
    assert second.result().source == "waited"
    other.remember(shop.pk)

    rename(shop)

    assert name_of(other.get(shop.pk)) == "new"
    assert not caplog.messages


def test_with_another_backend_the_cache_is_bypassed_and_says_why(shop, use_cache, caplog):
    use_cache({"BACKEND": "django.core.cache.backends.locmem.LocMemCache"})

    assert shop_cache.get(shop.pk).source == "bypass"
    rename(shop)

    assert name_of(shop_cache.get(shop.pk)) == "new"
    assert ["is not a django-redis cache" in line for line in caplog.messages] == [True]


def test_no_script_calls_a_command_that_hosted_redis_forbids_there():
    calls = re.findall(r"redis\.p?call\(([^,)]*)", _SCRIPT)

    assert calls
    assert all(re.fullmatch("'[A-Z]+'", each) for each in calls)
    assert not {"'INFO'", "'TIME'"}.intersection(calls)


def test_a_user_who_may_call_neither_info_nor_time_is_cached_for(
    shop, use_cache, redis, redis_server, new_process, caplog, request
):
    redis.execute_command("ACL SETUSER hosted on >secret ~* +@all -info -time")
    request.addfinalizer(lambda: redis.acl_setuser("hosted", enabled=False))
    use_cache({"LOCATION": redis_server.url.replace("//", "//hosted:secret@")})
    other = new_process()
    other.remember(shop.pk)

    rename(shop)

    assert name_of(other.get(shop.pk)) == "new"
    assert not caplog.messages


def test_a_connection_that_redis_closed_is_replaced_without_an_outage(shop, other, redis, caplog):
    shop_cache.get(shop.pk)
    other.get(0)

    redis.client_kill_filter(_type="normal", skipme=True)

    assert other.get(shop.pk).source == "redis"
    assert not caplog.messages
