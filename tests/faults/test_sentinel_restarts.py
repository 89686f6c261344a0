"""P3 in a planned failover needs every process to ask the same Sentinel."""

import pytest
from redis import Redis

from shops.cache.sources.wiring import Wiring
from shopsite.redis_url import cache_settings
from tests.operating.support import calls_of
from tests.servers import wait_until
from tests.topologies import Sentinels

pytestmark = pytest.mark.own_servers


def test_a_process_returns_to_the_first_sentinel_but_seldom_waits_for_it(settings, monkeypatch):
    def ports_asked():
        calls.clear()
        store.fetch([])
        return {sentinel.get_connection_kwargs()["port"] for (sentinel,) in calls}

    with Sentinels() as redis:
        redis.sentinels.sort(key=lambda each: -each.port)  # The order in the URL does not matter.
        _, second, first = redis.sentinels
        settings.CACHES = {"default": cache_settings(redis.url)}
        store, calls = Wiring("default").store, calls_of(monkeypatch, Redis, "sentinel_masters")
        assert ports_asked() == {first.port}

        first.stop()
        assert second.port in ports_asked()
        first.start()
        wait_until(lambda: ports_asked() == {first.port})

        first.freeze()
        wait_until(lambda: [ports_asked(), ports_asked()] == [{second.port}] * 2)
