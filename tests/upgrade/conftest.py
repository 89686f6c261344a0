"""The released 0.1.0 and this code, on one database and one Redis of their own."""

import subprocess
import sys
import uuid
from contextlib import closing

import psycopg
import pytest

from tests.servers import ROOT, RedisServer, Site, current_servers

RELEASE_COMMIT = "060767e"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder that holds the code of 0.1.0."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE_COMMIT])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


@pytest.fixture
def deployment(tmp_path):
    """The environment of a site with an empty database, of the kind that --database names."""
    url = current_servers()["DATABASE_URL"]
    if url.startswith("sqlite"):
        url = f"sqlite:///{tmp_path}/db.sqlite3"
    else:
        name = f"upgrade_{uuid.uuid4().hex}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        url = f"{url.rpartition('/')[0]}/{name}"
    with RedisServer() as redis:
        yield {"DATABASE_URL": url, "REDIS_URL": redis.url, "SECRET_KEY": "shared by both"}


@pytest.fixture
def old_site(release, deployment):
    """0.1.0, serving its demo data. `old_site.printed("Token")` is its admin's token."""
    program = (sys.executable, release / "manage.py")
    with Site("--demo", "--workers=1", program=program, **deployment) as site:
        yield site


@pytest.fixture
def new_site(deployment):
    """This code, not yet started: call `manage("migrate")`, and then `start()`."""
    with closing(Site("--workers=1", **deployment)) as site:
        yield site
