import pytest
from django.utils import timezone, translation

from tests.harness import REDIS


@pytest.fixture(scope="session")
def redis_server(pytestconfig):
    """The run's own Redis, behind CACHES["default"]. Leave it running, as you found it."""
    return pytestconfig.stash[REDIS]


@pytest.fixture(scope="session")
def django_db_modify_db_settings_parallel_suffix():
    """Each worker has its own server, so its database keeps the name that DATABASE_URL gives."""


@pytest.fixture(autouse=True)
def _default_language_and_zone():
    """Middleware leaves them active, and this thread's keys would then differ from any other's."""
    yield
    translation.deactivate()
    timezone.deactivate()
