"""The cache shares a Redis with others, and keeps to its own keys."""

import pytest
from django.core.cache import cache as project_cache

from shops.caches import shop_cache
from tests.cache.support import name_of
from tests.servers import current_servers, environment, manage

pytestmark = pytest.mark.usefixtures("no_timer")


def test_invalidating_everything_touches_only_the_head_and_the_changes(shop, other, redis):
    project_cache.set("session", "kept")
    redis.set("shopcache:of another project", "kept")
    other.remember(shop.pk, 0)
    before = {name: redis.dump(name) for name in redis.scan_iter()}

    shop_cache.invalidate_all()

    changed = [name.decode() for name in before if redis.dump(name) != before[name]]
    assert {name.removeprefix(other.wiring.client.prefix) for name in changed} == {
        "state",
        "changes",
    }
    assert {entry.source for entry in other.get_many([shop.pk, 0])} == {"rebuilt"}


def test_every_key_is_under_one_prefix_and_expires(shop, other, redis):
    other.remember(shop.pk, 0)

    assert redis.keys()
    for name in redis.scan_iter():
        assert name.decode().startswith(other.wiring.client.prefix)
        assert redis.ttl(name) > 0


STAGING = """
from django.core.management import call_command
from shops.caches import shop_cache
call_command("migrate", "shops", verbosity=0)
call_command("migrate", "shopcache", verbosity=0)
print(shop_cache.get({pk}).body)
shop_cache.model.objects.create(pk={pk}, name="staging")
entry = shop_cache.get({pk})
print(entry.source, entry.data["name"])
shop_cache.invalidate_all()
"""


def test_two_databases_on_one_redis_share_nothing(shop, other, tmp_path):
    other.remember(shop.pk)
    staging = environment(**current_servers() | {"DATABASE_URL": f"sqlite:///{tmp_path}/db"})

    result = manage("shell", "-v0", "-c", STAGING.format(pk=shop.pk), env=staging)

    assert result.stdout.splitlines() == ["None", "rebuilt staging"]
    assert (other.get(shop.pk).source, name_of(other.get(shop.pk))) == ("memory", "old")
    assert shop_cache.get(shop.pk).source == "redis"
