import pytest

from tests.harness import REDIS


@pytest.fixture(scope="session")
def redis_server(pytestconfig):
    """The run's own Redis, behind CACHES["default"]. Leave it running, as you found it."""
    return pytestconfig.stash[REDIS]


@pytest.fixture(scope="session")
def django_db_modify_db_settings_parallel_suffix():
    """Each worker has its own server, so its database keeps the name that DATABASE_URL gives."""
