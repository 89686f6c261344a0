import os
import uuid

import psycopg
import pytest

from tests.own_models.project import Project
from tests.zoo.fixtures import *  # noqa: F403


@pytest.fixture
def project(tmp_path, redis_server):
    """The example project, with an empty database of the run's kind."""
    url = os.environ["DATABASE_URL"]
    if url.startswith("sqlite"):
        return Project(tmp_path, f"sqlite:///{tmp_path}/db.sqlite3", redis_server.url)
    name = f"example_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return Project(tmp_path, f"{url.rpartition('/')[0]}/{name}", redis_server.url)
