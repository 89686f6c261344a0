"""A pytest plugin that gives each run its own data directory, Redis and database.

It is a plugin, not part of conftest.py, because it must run before Django reads its settings.
Each worker of pytest-xdist loads it afresh, and so has servers of its own.
"""

import os
import tempfile
from contextlib import ExitStack

import pytest

from tests.servers import SITE_VARIABLES, MissingProgram, PostgresServer, RedisServer

REDIS = pytest.StashKey[RedisServer]()


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgresql"], default="sqlite")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    for name in SITE_VARIABLES:
        os.environ.pop(name, None)

    data_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="shopsite-tests-"))
    database_url = f"sqlite:///{data_dir}/db.sqlite3"
    try:
        redis = early_config.stash[REDIS] = stack.enter_context(RedisServer())
        if early_config.known_args_namespace.database == "postgresql":
            database_url = stack.enter_context(PostgresServer()).url
    except MissingProgram as error:
        raise pytest.UsageError(f"{error}, so these tests cannot run.") from None
    os.environ.update(
        DJANGO_SETTINGS_MODULE="tests.settings",
        SHOPSITE_DATA_DIR=data_dir,
        DATABASE_URL=database_url,
        REDIS_URL=redis.url,
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Skip a test whose program is not installed, except in CI, where it fails."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingProgram) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    return report
