import pytest

from shops.cache.operating import health
from tests.cache.conftest import (  # noqa: F401
    _forget_declarations,
    live_cache,
    new_process,
    outsider,
    pause,
    redis,
    spawn,
    wiring,
)
from tests.factories import ShopFactory
from tests.servers import Proxy


@pytest.fixture(autouse=True)
def site_settings(live_cache, settings):  # noqa: F811
    settings.SHOP_CACHE = settings.SHOP_CACHE | {
        "DEFAULT_MODEL": "shops.Shop",
        "METRICS_TOKEN": "sesame",
    }


@pytest.fixture
def link(site_settings, redis_server, settings, monkeypatch):
    """This process's link to Redis, whose return it notices at its next look."""
    monkeypatch.setattr(health, "MAX_AGE_S", 0)
    with Proxy(redis_server) as proxy:
        settings.CACHES = {"default": settings.CACHES["default"] | {"LOCATION": proxy.url}}
        yield proxy


@pytest.fixture
def shops(site_settings):
    return ShopFactory.create_batch(3)
