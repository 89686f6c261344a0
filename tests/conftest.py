import pytest

from tests.harness import REDIS


@pytest.fixture(scope="session")
def redis_server(pytestconfig):
    """The run's own Redis, behind CACHES["default"]. Leave it running, as you found it."""
    return pytestconfig.stash[REDIS]
