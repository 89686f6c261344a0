"""P4, when the database goes back in time or is written by replication."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.faults.deployment import Deployment
from tests.faults.stage import source
from tests.servers import PostgresServer, Proxy, RedisServer, wait_until
from tests.topologies import Standby, run_tool

pytestmark = pytest.mark.own_servers

first_reader = pytest.mark.parametrize(
    "first_read", [Deployment.name_when_due, Deployment.name_in_a_new_process]
)


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="module")
def site(postgres):
    with RedisServer() as redis, Deployment(postgres.create_database("shops"), redis) as site:
        yield site


def psql(postgres, statement, database="shops"):
    with psycopg.connect(postgres.url_of(database), autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.description and cursor.fetchall()


# Each of these takes a backup, and restores it when it is resumed.


def over_the_tables(postgres):
    run_tool(postgres, "pg_dump", "-Fc", "-fdump", "shops")
    yield
    run_tool(postgres, "pg_restore", "--clean", "-dshops", "dump")


def into_a_new_database(postgres):
    run_tool(postgres, "pg_dump", "--create", "-fdump", "shops")
    yield
    psql(postgres, "DROP DATABASE shops WITH (FORCE)", "postgres")
    run_tool(postgres, "psql", "-fdump")


def from_a_template(postgres):
    psql(postgres, "ALTER DATABASE shops ALLOW_CONNECTIONS false", "postgres")
    others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'shops'"
    psql(postgres, others, "postgres")
    psql(postgres, "CREATE DATABASE backup TEMPLATE shops", "postgres")
    psql(postgres, "ALTER DATABASE shops ALLOW_CONNECTIONS true", "postgres")
    yield
    psql(postgres, "DROP DATABASE shops WITH (FORCE)", "postgres")
    psql(postgres, "ALTER DATABASE backup RENAME TO shops", "postgres")


def of_one_table_with_its_triggers_off(postgres):
    run_tool(postgres, "pg_dump", "-Fc", "-fdump", "-tshops_shop", "shops")
    yield
    psql(postgres, "ALTER TABLE shops_shop DISABLE TRIGGER ALL; DELETE FROM shops_shop")
    run_tool(postgres, "pg_restore", "--data-only", "--disable-triggers", "-dshops", "dump")


def of_the_data_directory(postgres):
    run_tool(postgres, "pg_basebackup", "-Dbackup", "--checkpoint=fast", "--no-sync")
    yield
    postgres.stop()
    shutil.rmtree(postgres.directory / "data")
    (postgres.directory / "backup").rename(postgres.directory / "data")
    postgres.start()


@first_reader
@pytest.mark.parametrize(
    "kind",
    [
        over_the_tables,
        into_a_new_database,
        from_a_template,
        of_one_table_with_its_triggers_off,
        of_the_data_directory,
    ],
)
def test_a_restore_of_postgresql_is_noticed(postgres, site, kind, first_read):
    site.cache_as("backed up")
    next(restore := kind(postgres))
    site.cache_as("lost")

    next(restore, None)

    assert first_read(site) == "backed up"
    site.manage("migrate")  # Which puts back any trigger that the restore left changed.
    site.cache_as("cached again")


def test_a_write_whose_change_is_lost_in_a_crash_is_not_missed(postgres, site):
    site.cache_as("old")
    recoveries = postgres.output.count("ready to accept connections")

    with closing(psycopg.connect(postgres.url_of("shops"), autocommit=True)) as connection:
        connection.execute("UPDATE shops_shop SET name = 'new'")
        os.kill(connection.info.backend_pid, signal.SIGKILL)  # The server itself lives on.
    wait_until(lambda: postgres.output.count("ready to accept connections") > recoveries)

    assert site.name_when_due() == "new"


@first_reader
def test_commits_that_a_promoted_standby_lacks_are_not_served(first_read):
    with (
        RedisServer() as redis,
        PostgresServer() as primary,
        Proxy(primary) as address,
        Deployment(address.url, redis) as site,
    ):
        site.cache_as("replicated")
        with Standby(primary) as standby:
            site.cache_as("lost")

            primary.kill()
            standby.promote()
            address.server = standby

            assert first_read(site) == "replicated"
            site.cache_as("cached again")


def test_rows_applied_by_logical_replication_are_seen(postgres, site):
    def replicate(name):
        psql(publisher, f"UPDATE shops_shop SET name = '{name}' WHERE id = 1")
        wait_until(lambda: psql(postgres, "SELECT name FROM shops_shop WHERE id = 1") == [(name,)])

    site.cache_as("old")
    site.cache_as("untouched", pk=2)
    with PostgresServer("-cwal_level=logical") as publisher:
        # It has the cache's triggers too, and the same next id in its change table.
        run_tool(postgres, "pg_dump", "--create", "-fdump", "shops")
        shutil.copy(postgres.directory / "dump", publisher.directory)
        run_tool(publisher, "psql", "-fdump")
        psql(publisher, "CREATE PUBLICATION everything FOR ALL TABLES")
        psql(
            postgres,
            f"CREATE SUBSCRIPTION copy CONNECTION '{publisher.url_of('shops')}' "
            "PUBLICATION everything WITH (copy_data = false)",
        )
        try:
            for name in ("new", "newer"):
                site.wait_for_hit()
                replicate(name)
                assert site.name_when_due() == name
            assert source(site.get(2)) == "memory"
        finally:
            psql(postgres, "DROP SUBSCRIPTION copy")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "db.sqlite3"


@pytest.fixture
def sqlite_site(file):
    with RedisServer() as redis, Deployment(f"sqlite:///{file}", redis) as site:
        yield site


def back_up(file, copy):
    with closing(sqlite3.connect(file)) as original, closing(sqlite3.connect(copy)) as target:
        original.backup(target)


@first_reader
def test_a_restore_by_sqlites_backup_api_is_noticed(file, sqlite_site, first_read):
    sqlite_site.cache_as("backed up")
    back_up(file, file.with_name("backup"))
    sqlite_site.cache_as("lost")

    back_up(file.with_name("backup"), file)

    assert first_read(sqlite_site) == "backed up"


def test_a_sqlite_file_that_is_moved_back_is_noticed(file, sqlite_site):
    sqlite_site.cache_as("backed up")
    back_up(file, file.with_name("backup"))
    sqlite_site.cache_as("lost")
    sqlite_site.stop()

    for part in file.parent.glob("db.sqlite3-*"):
        part.unlink()
    file.with_name("backup").replace(file)

    assert sqlite_site.start().name() == "backed up"
