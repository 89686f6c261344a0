"""Each caller gets what the ORM would give it, whatever its tenant, language or tools."""

from contextlib import suppress
from contextvars import ContextVar, copy_context
from datetime import timedelta

import freezegun
import pytest
import time_machine
from django.core.management import call_command
from django.db import connection, connections, models
from django.db.models import Value
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext, isolate_apps, override_settings
from django.utils import timezone, translation

from shops.cache import cached
from tests.cache.support import postgresql_only, sql
from tests.servers import wait_until
from tests.zoo.declarations import serializer
from tests.zoo.factories import BookFactory
from tests.zoo.fixtures import install_triggers, ruled, update
from tests.zoo.models import Book, Tour

database_of_the_tenant = ContextVar("database_of_the_tenant", default="default")


class TenantRouter:
    def db_for_read(self, model, **hints):
        return database_of_the_tenant.get()

    db_for_write = db_for_read


class Replica:
    def db_for_read(self, model, **hints):
        return "second"


class SharedApps:
    """As django-tenants answers while it migrates a tenant's schema."""

    def allow_migrate(self, database, app_label, **hints):
        return app_label == "zoo"


def tenant(name):
    return ruled(Tour, lambda tours: tours.filter(tenant=name))


@pytest.fixture
def tour(zoo):
    return Tour.objects.create(pk=1, name="Lions", tenant="north")


@postgresql_only
def test_a_search_path_for_each_tenant(name_of, tour, undo):
    sql("CREATE SCHEMA south; CREATE TABLE south.zoo_tour AS SELECT * FROM zoo_tour")
    undo("RESET search_path; DROP SCHEMA south CASCADE")
    sql("UPDATE south.zoo_tour SET name = 'Bats'")
    read = name_of()
    for path, name in [("public", "Lions"), ("south, public", "Bats")] * 2:
        sql(f"SET search_path = {path}")
        assert read(1) == name


@postgresql_only
def test_migrating_a_tenants_schema_leaves_the_shared_tables_cached(cache_of, undo):
    sql("CREATE SCHEMA south")
    sql("CREATE TABLE south.django_migrations (LIKE django_migrations INCLUDING ALL)")
    undo("RESET search_path; DROP SCHEMA south CASCADE")
    sql("SET search_path = south, public")
    with override_settings(DATABASE_ROUTERS=[SharedApps()]):
        call_command("migrate", "shopcache", verbosity=0)
    cache = cache_of(Book.objects.count)
    assert cache.is_stored()
    BookFactory()
    assert cache.get() == 1


@postgresql_only
@pytest.mark.parametrize(
    ("policy", "switch"),
    [("current_setting('zoo.tenant')", "SET zoo.tenant = {}"), ("current_user", "SET ROLE {}")],
    ids=["a variable", "a role"],
)
def test_row_level_security(name_of, tour, undo, policy, switch):
    sql("CREATE ROLE north; CREATE ROLE south; GRANT SELECT ON zoo_tour TO north, south")
    undo("DROP OWNED BY north, south; DROP ROLE north, south")
    sql(f"CREATE POLICY own ON zoo_tour USING (tenant = {policy})")
    sql("ALTER TABLE zoo_tour ENABLE ROW LEVEL SECURITY")
    undo("DROP POLICY own ON zoo_tour; ALTER TABLE zoo_tour DISABLE ROW LEVEL SECURITY")
    read = name_of()
    sql("SET ROLE north")
    undo("RESET ROLE")
    for caller, name in [("south", None), ("north", "Lions")] * 2:
        sql(switch.format(caller))
        assert read(1) == name


@pytest.mark.django_db(transaction=True, databases=["default", "second"])
def test_a_router_that_picks_each_tenants_database(name_of, tour, settings):
    Tour.objects.using("second").create(pk=1, name="Bats")
    settings.DATABASE_ROUTERS = [TenantRouter()]
    install_triggers(connections["second"])
    read = name_of()
    for database, name in [("default", "Lions"), ("second", "Bats")] * 2:
        context = copy_context()
        context.run(database_of_the_tenant.set, database)
        assert context.run(read, 1) == name
    context.run(lambda: Tour.objects.update(name="Owls"))
    assert (context.run(read, 1), read(1)) == ("Owls", "Lions")


@pytest.mark.django_db(transaction=True, databases=["default", "second"])
def test_a_function_that_is_routed_to_a_replica_is_not_stored(function_of, settings):
    settings.DATABASE_ROUTERS = [Replica()]
    assert not function_of(lambda: Tour.objects.count()).is_stored()


def test_a_manager_that_follows_the_tenant(name_of, tour, django_assert_num_queries):
    read = name_of()
    for queries in (1, 0):
        for caller, name in [("north", "Lions"), ("south", None)]:
            with tenant(caller), django_assert_num_queries(queries):
                assert read(1) == name


def no_tenant(tours):
    raise LookupError


@pytest.mark.parametrize(
    "rule",
    [models.QuerySet.none, lambda tours: tours.filter(tenant__in=[]), no_tenant],
    ids=["none()", "an empty list", "an error"],
)
def test_a_manager_that_makes_no_query_for_the_first_caller(cache_of, tour, rule):
    def count():
        with suppress(LookupError):
            return Tour.objects.count()

    cache = cache_of(count)
    with ruled(Tour, rule):
        assert not cache.get()
    with tenant("north"):
        assert cache.get() == 1


@postgresql_only
def test_a_manager_whose_tenants_differ_only_late_in_a_json_value(name_of, tour):
    def settings_of(caller):
        value = Value({"padding": "x" * 50, "tenant": caller}, models.JSONField())
        return ruled(Tour, lambda rows: rows.alias(own=value).filter(own__tenant="north"))

    read = name_of()
    for caller, name in [("north", "Lions"), ("south", None)]:
        with settings_of(caller):
            assert read(1) == name


def test_an_outer_entry_follows_the_tenant_of_an_inner_one(name_of, function_of, tour):
    read = name_of()
    outer = function_of(lambda: read(1))
    with tenant("north"):
        read(1)
        assert outer.get() == "Lions"
    with tenant("south"):
        assert outer.get() is None


def test_a_key_function_that_adds_the_tenant(cache_of, settings):
    caller = ["north"]
    keyed = {"KEY_FUNCTION": lambda key, prefix, version: f"{caller[0]}:{prefix}:{version}:{key}"}
    settings.CACHES = {"default": settings.CACHES["default"] | keyed}
    cache = cache_of(lambda: [caller[0], Book.objects.count()])
    assert cache.get() == ["north", 0]
    caller[0] = "south"
    assert cache.get() == ["south", 0]
    BookFactory()
    caller[0] = "north"
    assert cache.get() == ["north", 1]


def test_two_serializers_from_one_factory_have_their_own_entries(declare, tour):
    staff, public = (declare(serializer(Tour, *names)) for names in (["name", "tenant"], ["name"]))
    assert staff.get(1).data == {"name": "Lions", "tenant": "north"}
    assert public.get(1).data == {"name": "Lions"}


def test_two_functions_from_one_factory_have_their_own_entries(tour):
    def reader(*names):
        return cached(lambda: Tour.objects.values(*names).get())

    assert reader("name", "tenant")() == {"name": "Lions", "tenant": "north"}
    assert reader("name")() == {"name": "Lions"}


def test_each_language_and_time_zone_has_its_own_entry(cache_of):
    cache = cache_of(lambda: [translation.gettext("Monday"), timezone.get_current_timezone_name()])
    callers = [("en", "UTC", "Monday"), ("de", "UTC", "Montag"), ("de", "Asia/Tokyo", "Montag")]
    for language, zone, day in callers * 2:
        with translation.override(language), timezone.override(zone):
            assert cache.get() == [day, zone]
    assert cache.loads == 3


def test_a_manager_that_filters_by_pythons_clock_is_right_after_a_second(name_of, tour):
    read = name_of()
    with (
        time_machine.travel(timezone.now(), tick=False) as clock,
        ruled(Tour, lambda tours: tours.filter(ends__gt=timezone.now())),
    ):
        update(tour, ends=timezone.now() + timedelta(seconds=4))()
        for name in ["Lions"] * 3 + [None]:
            clock.shift(1)
            assert read(1) == name


def test_a_manager_that_filters_by_the_databases_clock_is_right_after_a_second(name_of, tour):
    read = name_of()
    with (
        time_machine.travel(timezone.now(), tick=False) as clock,
        ruled(Tour, lambda tours: tours.filter(ends__gt=Now())),
    ):
        update(tour, ends=Now() + timedelta(seconds=0.3))()
        read(1)
        wait_until(lambda: not Tour.objects.exists())
        clock.shift(1)
        assert read(1) is None


def test_a_value_made_from_the_clock_is_not_served_past_the_lifetime(cache_of):
    with time_machine.travel(timezone.now(), tick=False) as clock:
        signed = cache_of(lambda: timezone.now().timestamp())
        signed.get()
        clock.shift(timedelta(minutes=34))
        assert signed.get() == timezone.now().timestamp()


@isolate_apps("tests.zoo")
def test_a_model_on_a_view_is_right_and_leaves_the_others_cached(name_of, cache_of, tour, undo):
    class Listing(models.Model):  # noqa: DJ008
        name = models.TextField()

        class Meta:
            app_label, managed = "zoo", False

    sql("CREATE VIEW zoo_listing AS SELECT id, name FROM zoo_tour")
    undo("DROP VIEW zoo_listing")
    read = name_of(Listing)
    assert read(1) == "Lions"
    update(tour, name="Bats")()
    assert read(1) == "Bats"
    assert cache_of(Book.objects.count).is_stored()


@postgresql_only
@isolate_apps("tests.zoo")
def test_a_table_named_with_its_schema_is_cached(name_of, undo, django_assert_num_queries):
    class Crate(models.Model):  # noqa: DJ008
        name = models.TextField()

        class Meta:
            app_label, managed, db_table = "zoo", False, '"depot"."crate"'

    sql("CREATE SCHEMA depot; CREATE TABLE depot.crate (id bigint PRIMARY KEY, name text)")
    undo("DROP SCHEMA depot CASCADE")
    read = name_of(Crate)
    assert read(1) is None
    Crate.objects.create(pk=1, name="Hay")
    assert read(1) == "Hay"
    with django_assert_num_queries(0):
        assert read(1) == "Hay"


@pytest.mark.parametrize(
    "tool",
    [
        pytest.param(lambda: freezegun.freeze_time("2001-01-01"), id="freezegun"),
        pytest.param(lambda: time_machine.travel("2101-01-01", tick=False), id="time-machine"),
        pytest.param(lambda: CaptureQueriesContext(connection), id="the debug cursor"),
        pytest.param(
            lambda: connection.execute_wrapper(
                lambda run, text, *rest: run(f"/* a */ {text}", *rest)
            ),
            id="a comment on each query",
        ),
    ],
)
def test_tools_that_wrap_the_clock_or_the_cursor(cache_of, tool):
    book = BookFactory()
    cache = cache_of(lambda: Book.objects.select_related("author").get(pk=book.pk).author.name)
    with tool():
        assert cache.is_stored()
        update(book.author, name="Eliot")()
        assert cache.get() == "Eliot"
    update(book.author, name="Woolf")()
    assert cache.get() == "Woolf"
