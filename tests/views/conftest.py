import pytest
from django.db import connection

from tests.cache.conftest import live_cache, pause, redis, spawn  # noqa: F401
from tests.views import project


@pytest.fixture(autouse=True)
def their_project(live_cache, settings):  # noqa: F811
    """The views of project.py. Users and their rights have no triggers that the cache knows of."""
    settings.ROOT_URLCONF = project.__name__
    settings.MIDDLEWARE = project.MIDDLEWARE
    settings.ALLOWED_HOSTS = ["*"]
    settings.AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.ModelBackend"]
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"WATCH": []}
    settings.CACHES = settings.CACHES | {
        "throttles": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
    }
    project.clock.ahead_s = 0


@pytest.fixture
def atomic_requests(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)


@pytest.fixture
def serve(settings):
    """`serve(view)` makes it the only route, at /it/."""

    def route(view):
        routes = [project.path("it/", view)]
        settings.ROOT_URLCONF = type("Routes", (), {"urlpatterns": routes})

    return route
