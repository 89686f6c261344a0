"""P4, when a SQLite file with Django's default journal is copied over or replaced."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from django.db import connection

from tests.cache.support import name_of, rename, sql, sqlite_only
from tests.factories import ShopFactory

pytestmark = sqlite_only


@pytest.fixture
def file(shop, tmp_path, monkeypatch):
    """A copy of the database, which this thread and each new Process use instead of it."""
    path = tmp_path / "db.sqlite3"
    sql("VACUUM INTO %s", [str(path)])
    connection.close()
    with monkeypatch.context() as patch:
        patch.setitem(connection.settings_dict, "NAME", str(path))
        patch.setitem(connection.settings_dict, "OPTIONS", {})
        yield path
        connection.close()


def copy(source, target):
    """In place, so that the file's inode and its schema's version tell nothing."""
    connection.close()
    return shutil.copyfile(source, target)


def cache_as(name, shop, process):
    process.call(rename, shop, name)
    process.remember(shop.pk)


@pytest.mark.parametrize("writes_since", [0, 1, 5])
def test_a_file_copied_back_just_after_a_write_is_noticed(
    shop, file, no_timer, new_process, writes_since
):
    before = new_process()
    second = before.call(ShopFactory)
    before.remember(shop.pk)
    backup = copy(file, file.with_name("backup"))
    cache_as("lost", shop, before)

    copy(backup, file)
    with closing(sqlite3.connect(file, isolation_level=None)) as outside:
        for turn in range(writes_since):  # They use the lost write's ids again.
            outside.execute("UPDATE shops_shop SET name = ? WHERE id = ?", [turn, second.pk])

    assert name_of(new_process().get(shop.pk)) == "old"


def test_undoing_a_restore_is_noticed(shop, file, no_timer, new_process):
    older = copy(file, file.with_name("older"))
    cache_as("new", shop, new_process())
    newer = copy(file, file.with_name("newer"))
    copy(older, file)
    new_process().remember(shop.pk)

    copy(newer, file)

    assert name_of(new_process().get(shop.pk)) == "new"


def test_a_running_process_follows_a_file_that_is_replaced(shop, file, new_process, idle):
    process = new_process()
    backup = copy(file, file.with_name("backup"))
    cache_as("lost", shop, process)

    connection.close()
    backup.replace(file)
    idle()
    assert name_of(process.get(shop.pk)) == "old"

    process.remember(shop.pk)
    with closing(sqlite3.connect(file, isolation_level=None)) as outside:
        outside.execute("UPDATE shops_shop SET name = 'new'")
    idle()
    assert name_of(process.get(shop.pk)) == "new"
