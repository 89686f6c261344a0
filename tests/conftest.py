import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db.backends.base.introspection import BaseDatabaseIntrospection
from django.db.models.signals import post_migrate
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


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    """Keep the content types and permissions. Making them anew was most of each test's flush."""
    table_names = BaseDatabaseIntrospection.django_table_names
    kept = {"django_content_type", "auth_permission"}
    post_migrate.disconnect(create_contenttypes)
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            BaseDatabaseIntrospection,
            "django_table_names",
            lambda *args, **kwargs: list(set(table_names(*args, **kwargs)) - kept),
        )
        yield
