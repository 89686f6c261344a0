import sys
from uuid import uuid4

import pytest
from django.db import connection

from tests.cache.support import sql
from tests.servers import ROOT, current_servers, environment, manage


@pytest.fixture
def database_url(tmp_path):
    if connection.vendor == "sqlite":
        return f"sqlite:///{tmp_path}/db.sqlite3"
    name = f"atlas_{uuid4().hex}"
    sql(f"CREATE DATABASE {name}")
    return f"{current_servers()['DATABASE_URL'].rpartition('/')[0]}/{name}"


@pytest.mark.parametrize(
    ("story", "variables"), [("without_the_admin", {}), ("with_the_admin", {"ATLAS_ADMIN": 1})]
)
def test_everything_works_for_string_and_uuid_keys(database_url, story, variables):
    own = {"DJANGO_SETTINGS_MODULE": "tests.operating.atlas.settings", "DATABASE_URL": database_url}
    env = environment(**current_servers() | own | variables)
    options = {"env": env, "cwd": ROOT, "program": [sys.executable, "-m", "django"]}
    manage("migrate", "--run-syncdb", **options)
    code = f"from tests.operating.atlas import stories; stories.{story}(); print('The end.')"
    assert manage("shell", "-v0", "-c", code, **options).stdout == "The end.\n"
