"""P4 for partitions, ALTER TABLE and OR REPLACE, which an ordinary trigger would not record."""

from itertools import count

import pytest
from django.core.management import call_command
from django.db import connection, models
from django.test.utils import isolate_apps

from shops.cache import cached
from shops.cache.changes import watched
from tests.cache.support import postgresql_only, sql, sqlite_only
from tests.servers import wait_until

COLUMNS = "id integer PRIMARY KEY, name text, code text, open integer"
TABLE = f"CREATE TABLE stall ({COLUMNS})"
_loads = count()


@cached
def stall(pk):
    """Its name, and a number that tells one load from another."""
    rows = sql("SELECT name FROM stall WHERE id = %s", [pk])
    return rows[0][0] if rows else None, next(_loads)


@pytest.fixture
def create(live_cache, monkeypatch):
    """Runs statements that make the table `stall`, gives it two rows, and watches it."""
    with isolate_apps("shops"):

        class Stall(models.Model):  # noqa: DJ008
            class Meta:
                app_label, db_table = "shops", "stall"

    def run(*statements):
        for statement in statements:
            sql(statement)
        sql("INSERT INTO stall (id, name, code, open) VALUES (1, 'old', 'a', 1), (2, 'x', 'b', 1)")
        watched.watch([Stall])
        call_command("migrate", verbosity=0)

    monkeypatch.setattr(watched, "_declared", set(watched._declared))
    yield run
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    for table in ("stall", "low"):
        sql(f"DROP TABLE IF EXISTS {table}{cascade}")
    watched._declared.remove(Stall)
    watched.forget()


def remember(process, pk):
    wait_until(lambda: process.call(stall, pk) == process.call(stall, pk), timeout_s=10)
    return process.call(stall, pk)


PARTITIONED = (
    f"CREATE TABLE stall ({COLUMNS}) PARTITION BY RANGE (id)",
    "CREATE TABLE low PARTITION OF stall FOR VALUES FROM (0) TO (2)",
    "CREATE TABLE high PARTITION OF stall FOR VALUES FROM (2) TO (10)",
)
RENAME_LOW = "UPDATE low SET name = 'new'"


@postgresql_only
@pytest.mark.parametrize(
    ("statements", "name"),
    [
        (RENAME_LOW, "new"),
        ("UPDATE stall SET id = 5 WHERE id = 1", None),
        ("TRUNCATE low", None),
        ("DROP TABLE low", None),
        ("ALTER TABLE stall DETACH PARTITION low", None),
        (
            f"ALTER TABLE stall DETACH PARTITION low; {RENAME_LOW}; "
            "ALTER TABLE stall ATTACH PARTITION low FOR VALUES FROM (0) TO (2)",
            "new",
        ),
        (f"ALTER TABLE low DISABLE TRIGGER ALL; {RENAME_LOW}", "new"),
    ],
)
def test_a_change_to_a_partition_is_seen(create, other, outsider, idle, statements, name):
    create(*PARTITIONED)
    remember(other, 1)

    outsider().execute(statements)
    idle()

    assert other.call(stall, 1)[0] == name


@postgresql_only
def test_a_partition_made_later_is_watched_row_by_row(create, other, outsider, idle):
    create(*PARTITIONED)
    sql("CREATE TABLE later PARTITION OF stall FOR VALUES FROM (10) TO (20)")
    remember(other, 11)
    untouched = remember(other, 1)

    outsider().execute("INSERT INTO later (id, name) VALUES (11, 'new')")
    idle()

    assert (other.call(stall, 11)[0], other.call(stall, 1)) == ("new", untouched)


@postgresql_only
@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE low () INHERITS (stall)",
        "ALTER TABLE stall ENABLE ROW LEVEL SECURITY",
    ],
)
def test_a_table_whose_writes_can_no_longer_be_seen_is_not_cached(create, other, idle, statement):
    create(TABLE)
    remember(other, 1)

    sql(statement)
    idle()

    assert other.call(stall, 1) != other.call(stall, 1)


@pytest.mark.parametrize("reader", ["running", "started afterwards"])
@pytest.mark.parametrize(
    "statements",
    [
        pytest.param("ALTER TABLE stall ALTER name TYPE text USING code", marks=postgresql_only),
        "ALTER TABLE stall RENAME name TO earlier; ALTER TABLE stall RENAME code TO name",
        "ALTER TABLE stall DROP name; ALTER TABLE stall ADD name text DEFAULT 'a'",
        "ALTER TABLE stall RENAME TO low; CREATE TABLE stall AS SELECT id, code AS name FROM low",
    ],
)
def test_values_changed_by_alter_table_are_seen(
    create, other, new_process, outsider, idle, statements, reader
):
    create(TABLE)
    remember(other, 1)

    for statement in statements.split(";"):
        outsider().execute(statement)
    idle()

    assert (other if reader == "running" else new_process()).call(stall, 1)[0] == "a"


UNIQUE = "CREATE UNIQUE INDEX clash ON stall"


@sqlite_only
@pytest.mark.parametrize(
    "write",
    [
        "INSERT OR REPLACE INTO stall (id, name, code, open) VALUES (3, 'y', '{}', 1)",
        "UPDATE OR REPLACE stall SET code = '{}' WHERE id = 2",
    ],
)
@pytest.mark.parametrize(
    ("schema", "code"),
    [
        ([f"CREATE TABLE stall ({COLUMNS}, UNIQUE (code, open))"], "a"),
        ([f"CREATE TABLE stall ({COLUMNS}, UNIQUE (code COLLATE NOCASE))"], "A"),
        ([f"CREATE TABLE stall ({COLUMNS}, folded text AS (lower(code)) UNIQUE)"], "A"),
        ([TABLE, f"{UNIQUE} (lower(code) DESC, open)"], "A"),
        ([TABLE, f"{UNIQUE} (code) WHERE open = 1"], "a"),
        ([TABLE, f"{UNIQUE} (trim(code, ')')) /* ( */ WHERE stall.open -- Only these."], "a)"),
    ],
)
def test_a_row_that_or_replace_removes_is_seen(create, other, outsider, idle, schema, code, write):
    create(*schema)
    remember(other, 1)

    outsider().execute(write.format(code))
    idle()

    assert other.call(stall, 1)[0] is None


@sqlite_only
def test_or_replace_is_seen_on_an_index_that_migrate_has_not_met(create, other, outsider, idle):
    create(TABLE)
    outsider().execute(f"{UNIQUE} (code)")
    other.call(stall, 1)

    outsider().execute("UPDATE OR REPLACE stall SET code = 'a' WHERE id = 2")
    idle()

    assert other.call(stall, 1)[0] is None
