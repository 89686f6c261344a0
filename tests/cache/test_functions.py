"""@cached on a plain function."""

import enum
import functools
import itertools
import pickle
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from math import inf
from types import SimpleNamespace
from uuid import UUID

import pytest
from django.contrib.auth import get_user_model
from django.db import OperationalError, connection, transaction
from django.http import HttpRequest, QueryDict
from django.utils import translation
from django.utils.functional import SimpleLazyObject
from rest_framework.request import Request

from shops.cache import Unavailable, cached
from shops.cache.engine.entry import Entry
from shops.cache.engine.flights import Flights
from shops.cache.sources import declaration, functions
from shops.caches import shop_cache
from shops.models import Category, Shop
from tests.cache.support import counted, name_in_database, rename, script
from tests.factories import ShopFactory
from tests.servers import free_port, wait_until

pytestmark = pytest.mark.usefixtures("no_timer")


class Colour(enum.Enum):
    RED, BLUE = 1, 2


class Secret(str):
    def __str__(self):
        return "***"


class NeedsTwo(Exception):
    def __init__(self, first, second):
        super().__init__(first)


def test_a_result_is_loaded_once_for_all_processes_until_a_write_changes_it(shop, other):
    name, bystander = counted(name_in_database), ShopFactory()

    assert [name(shop.pk), name(shop.pk), other.call(name, shop.pk)] == ["old"] * 3
    rename(bystander)
    assert (name(shop.pk), len(name.runs)) == ("old", 1)
    rename(shop)

    assert [other.call(name, shop.pk), name(shop.pk)] == ["new"] * 2
    assert len(name.runs) == 2


def test_a_write_from_outside_changes_a_result(shop, idle, outsider):
    name = counted(name_in_database)
    name(shop.pk)

    outsider().execute("UPDATE shops_shop SET name = 'new'")
    idle()

    assert name(shop.pk) == "new"


@pytest.mark.parametrize("result", [None, b"", 0, [], False])
def test_an_empty_result_is_cached_like_any_other(other, result):
    empty = counted(lambda: result)

    assert [empty(), other.call(empty)] == [result] * 2
    assert len(empty.runs) == 1


def test_every_way_to_pass_the_same_values_is_one_entry():
    add = counted(lambda pk, step=2: pk + step)
    total = counted(lambda *values, **named: sum(values) + sum(named.values()))

    assert {add(1), add(pk=1), add(1, 2), add(step=2, pk=1)} == {3}
    assert {total(1, a=2, b=3), total(1, b=3, a=2)} == {6}
    assert (len(add.runs), len(total.runs)) == (1, 1)


def test_values_that_only_look_alike_are_different_entries():
    noon = datetime(2030, 1, 1, 12, tzinfo=UTC)
    values = [
        *(None, "None", 1, True, 1.0, "1", b"1", Decimal(1), Decimal("1.0"), UUID(int=1)),
        *([1], (1,), {1}, [[1]], {"a": 1, "b": 2}, {"b": 2, "a": 1}, ["a", "b"], ["a', 'b"]),
        *(noon, noon.astimezone(timezone(timedelta(hours=1))), date(2030, 1, 1), "\ud800"),
        *(Colour.RED, Colour.BLUE, QueryDict("a=1&a=2"), QueryDict("a=2"), Shop, Category),
        *(Secret("one"), Secret("two")),
    ]
    show = counted(lambda value: repr(value))

    assert [show(each) for each in values * 2] == [repr(each) for each in values * 2]
    assert len(show.runs) == len(values)


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        (Shop(pk=1), "a Shop. Pass its primary key"),
        ([{"shop": Shop(pk=1)}], "a Shop. Pass its primary key"),
        (SimpleLazyObject(lambda: get_user_model()(pk=1)), "Pass its primary key"),
        (Shop.objects.all(), "a queryset. Pass what to filter by"),
        (HttpRequest(), "a request. Pass what you need"),
        (Request(HttpRequest()), "a request. Pass what you need"),
        (object(), "Pass numbers, strings"),
        (type("Shop", (), {"__module__": Shop.__module__}), "Pass numbers, strings"),
        (functools.reduce(lambda inner, _: [inner], range(50), []), "Pass something flatter"),
    ],
    ids=lambda value: value if type(value) is str else type(value).__name__,
)
def test_an_argument_that_is_not_plain_is_refused_with_what_to_pass(value, advice):
    function = counted(lambda subject: subject)

    with pytest.raises(TypeError, match=f"subject cannot be .*{advice}"):
        function(value)

    assert not function.runs


def test_a_default_need_not_be_plain():
    unset = object()

    assert cached(lambda value=unset: value is unset)() is True


class Counts:
    model = Shop


class CategoryCounts(Counts):
    model = Category


def test_a_class_method_is_cached_for_each_class(monkeypatch):
    rows = classmethod(cached(lambda cls: cls.model.objects.count()))
    monkeypatch.setattr(Counts, "rows", rows, raising=False)

    assert [Counts.rows(), CategoryCounts.rows()] == [0, 0]
    ShopFactory(category=None)
    assert [Counts.rows(), CategoryCounts.rows()] == [1, 0]


def generator():
    yield 1


@pytest.mark.parametrize(
    ("declare", "error", "message"),
    [
        (lambda: cached(60), TypeError, "options by name"),
        (lambda: cached(generator), TypeError, "Return a list"),
        (lambda: cached(timeout=60)(name_in_database), TypeError, "timeout"),
        (lambda: cached(lifetime_s=0)(name_in_database), ValueError, "above 0"),
        (lambda: cached(lifetime_s="60")(name_in_database), ValueError, "above 0"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_cause(declare, error, message):
    with pytest.raises(error, match=message):
        declare()


def test_each_caller_gets_its_own_copy(shop, other):
    kept = {"tags": []}
    settings = cached(lambda: kept)

    for call in [settings, settings, functools.partial(other.call, settings)] * 2:
        result = call()
        assert result == kept == {"tags": []}
        result["tags"].append("changed")


def test_a_queryset_is_run_before_it_is_stored_and_follows_writes(shop, django_assert_num_queries):
    shops = cached(lambda: Shop.objects.all())
    shops()

    with django_assert_num_queries(0):
        assert [each.name for each in shops()] == ["old"]
    rename(shop)
    assert [each.name for each in shops()] == ["new"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (threading.Lock, "cannot be pickled"),
        (lambda: NeedsTwo(1, 2), "cannot be pickled"),
        (lambda: bytes(functions.MAX_BYTES), "over 8 MB"),
    ],
)
def test_a_result_that_cannot_be_stored_is_returned_and_logged_once(make, cause, caplog):
    function = counted(lambda: make())

    assert [type(function()) for _ in range(2)] == [type(make())] * 2
    assert len(function.runs) == 2
    assert [cause in line for line in caplog.messages] == [True]


def stored_keys(redis):
    return sorted(redis.keys("*:value:*"))


@pytest.mark.parametrize("forgery", ["another body", "another key's", "the end of the body"])
def test_nothing_is_unpickled_unless_we_signed_it_for_that_key(other, redis, monkeypatch, forgery):
    planted = Entry("", pickle.dumps("planted"), Entry.etag_of(b""), (), frozenset())
    planted.built_at, planted.fresh_until = time.time(), inf
    unsigned = planted.pack(b"", "").value[16:]
    text = b"typed by a user\n" + unsigned
    echo = counted(lambda value: value)
    echo(text)
    (ours,) = stored_keys(redis)
    tags, value = redis.hmget(ours, "tags", "value")
    if forgery == "another body":
        value = value[:16] + unsigned
    elif forgery == "another key's":
        echo("planted")
        tags, value = redis.hmget((set(stored_keys(redis)) - {ours}).pop(), "tags", "value")
    else:  # The same bytes in the same order, with the border between tags and value moved.
        start = value.index(unsigned)
        tags, value = tags + b"\n" + value[16 : start - 1], value[:16] + value[start:]
    redis.hset(ours, mapping={"tags": tags, "value": value})
    echo.runs.clear()

    assert other.call(echo, text) == text
    assert len(echo.runs) == 1


def test_an_entry_signed_with_another_secret_key_is_loaded_again(shop, settings):
    name = counted(name_in_database)
    name(shop.pk)

    settings.SECRET_KEY = "another " * 8

    assert (name(shop.pk), len(name.runs)) == ("old", 2)


def test_an_exception_is_the_functions_own_and_is_not_cached(redis):
    name = counted(name_in_database)

    for _ in range(2):
        with pytest.raises(Shop.DoesNotExist):
            name(404)

    assert len(name.runs) == 2
    assert not redis.keys("*:value:*") + redis.keys("*:lock:*")


def test_invalidate_drops_one_call_in_every_process_and_language_and_what_nests_it(other):
    service = {"a": 1, "b": 1}
    rate = counted(lambda code: service[code])
    doubled = cached(lambda code: 2 * rate(code))
    in_german = translation.override("de")(lambda: rate("a"))
    assert [other.call(doubled, "a"), other.call(doubled, "a"), in_german(), rate("b")] == [
        2,
        2,
        1,
        1,
    ]

    service.update(a=5, b=5)
    rate.invalidate(code="a")

    assert [other.call(doubled, "a"), in_german(), rate("a"), rate("b")] == [10, 5, 5, 1]


def test_invalidate_during_a_load_keeps_it_from_being_stored(spawn, pause, wiring):
    service = {"a": 1}
    rate = cached(lambda code: service[code])
    loaded = pause(wiring.store, "save", before=True)
    slow = spawn(rate, "a")
    loaded.reached()

    service["a"] = 5
    rate.invalidate("a")
    loaded.open()

    assert (slow.result(), rate("a")) == (1, 5)


def test_a_nested_call_is_shared_and_a_write_reaches_everything_around_it(shop, other):
    name = counted(name_in_database)
    shout = counted(lambda pk: name(pk).upper())
    card = counted(lambda pk: (shout(pk), name(pk), shop_cache.get(pk).data["category"]))
    name(shop.pk)

    assert card(shop.pk) == other.call(card, shop.pk) == ("OLD", "old", shop.category.name)
    Category.objects.update(name="bar")
    assert other.call(card, shop.pk) == ("OLD", "old", "bar")
    assert [len(each.runs) for each in (name, shout, card)] == [1, 1, 2]
    rename(shop)
    assert other.call(card, shop.pk) == ("NEW", "new", "bar")


def test_a_function_can_call_itself():
    fibonacci = counted(lambda n: n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2))

    assert (fibonacci(20), len(fibonacci.runs)) == (6765, 21)


def test_a_caller_that_catches_a_nested_exception_follows_what_caused_it():
    name = counted(name_in_database)

    @counted
    def name_or_none(pk):
        with suppress(Shop.DoesNotExist):
            return name(pk)

    assert [name_or_none(404), name_or_none(404), len(name_or_none.runs)] == [None, None, 1]
    ShopFactory(pk=404, name="here")
    assert name_or_none(404) == "here"


def test_a_caller_that_goes_on_after_a_nested_failure_is_not_stored(shop):
    errors = [OperationalError("gone")]

    @cached
    def name(pk):
        if errors:
            raise errors.pop()
        return name_in_database(pk)

    @cached
    def name_or_none(pk):
        with suppress(Unavailable):
            return name(pk)

    assert [name_or_none(shop.pk), name_or_none(shop.pk)] == [None, "old"]


def test_a_caller_lives_no_longer_than_what_it_nests(skip_ahead):
    inner = counted(lambda: 1, lifetime_s=10)
    outer = counted(lambda: inner())
    outer()

    skip_ahead(11)
    outer()

    assert (len(outer.runs), len(inner.runs)) == (2, 2)


def test_a_lifetime_may_be_endless(other, skip_ahead):
    constant = counted(lambda: 1, lifetime_s=inf)
    constant()

    skip_ahead(10**6)

    assert (other.call(constant), len(constant.runs)) == (1, 1)


def test_a_call_in_a_transaction_sees_its_writes_and_stores_nothing(shop):
    name = counted(name_in_database)
    name(shop.pk)

    with transaction.atomic():
        rename(shop)
        assert name(shop.pk) == "new"
        transaction.set_rollback(True)

    assert (name(shop.pk), len(name.runs)) == ("old", 2)


def multiplied(factor):
    return lambda function: functools.wraps(function)(lambda n: factor * function(n))


def unchanged(n):
    return n


class Multiplier:
    def __init__(self, factor):
        self.factor = factor

    def apply(self, n):
        return self.factor * n


FACTORIES = {
    "closure": lambda factor: cached(lambda n: factor * n),
    "closure of an object": lambda factor: (lambda by: cached(lambda n: by.apply(n)))(
        Multiplier(factor)
    ),
    "default": lambda factor: cached(lambda n, by=Multiplier(factor): by.apply(n)),  # noqa: B008
    "decorator": lambda factor: cached(multiplied(factor)(unchanged)),
    "method": lambda factor: cached(Multiplier(factor).apply),
}


@pytest.fixture
def restart(monkeypatch):
    """What is declared after a call of this is declared as a new process would."""
    return lambda: monkeypatch.setattr(declaration, "_declared", Counter())


@pytest.mark.parametrize("kind", FACTORIES)
def test_functions_from_one_factory_share_nothing_in_whatever_order_they_are_made(kind, restart):
    for factors in (2, 3), (3, 2):
        restart()
        assert [FACTORIES[kind](factor)(10) for factor in factors] == [10 * f for f in factors]


@pytest.mark.parametrize("kind", ["closure", "decorator"])
def test_processes_share_a_function_that_holds_the_same_plain_values(kind, restart, redis):
    for _ in range(2):
        restart()
        FACTORIES[kind](2)(10)

    assert len(stored_keys(redis)) == 1


def test_another_version_has_its_own_entries(restart, redis):
    for version in 1, 1, 2:
        restart()
        cached(version=version, name="plain name")(unchanged)(1)

    assert [b":value:plain%20name:" in name for name in stored_keys(redis)] == [True, True]


@pytest.fixture
def held(shop, spawn, pause):
    """A function whose first load is held once it has read the shop."""
    database = SimpleNamespace(name=name_in_database)
    gate = pause(database, "name")
    gate.function = counted(lambda pk: database.name(pk))
    return gate


def test_a_crowd_in_several_processes_causes_one_load(shop, held, new_process, spawn, pause, redis):
    first = spawn(held.function, shop.pk)
    held.reached()
    assert len(redis.keys("*:lock:*")) == 1
    processes = [new_process() for _ in range(3)]
    waiting = [pause(each.wiring.client, "run", when=script("enlist")) for each in processes]
    calls = [spawn(each.call, held.function, shop.pk) for each in processes * 4]

    for gate in waiting:
        gate.reached()
        gate.open()
    held.open()

    assert {call.result() for call in [first, *calls]} == {"old"}
    assert len(held.function.runs) == 1


def test_a_crowd_of_different_callers_loads_what_they_nest_once(
    shop, held, wiring, spawn, monkeypatch
):
    greet = cached(lambda word: f"{word} {held.function(shop.pk)}")
    waiters, wait = set(), wiring.locks.wait
    monkeypatch.setattr(
        wiring.locks, "wait", lambda name: waiters.add(threading.get_ident()) or wait(name)
    )

    calls = [spawn(greet, word) for word in "abcd"]
    wait_until(lambda: len(waiters) == 3)
    held.open()

    assert [call.result() for call in calls] == ["a old", "b old", "c old", "d old"]
    assert len(held.function.runs) == 1


def test_a_wait_for_a_load_ends_at_the_deadline(shop, held, settings, spawn):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEADLINE_S": 0.2}
    spawn(held.function, shop.pk)
    held.reached()

    with pytest.raises(Unavailable, match="deadline"):
        held.function(shop.pk)


def test_others_get_an_old_result_only_while_one_caller_reloads_it(other, spawn, pause, skip_ahead):
    service = SimpleNamespace(next=itertools.count(1).__next__)
    number = cached(lifetime_s=10)(lambda: service.next())
    assert number() == 1
    skip_ahead(11)
    reloading = pause(service, "next")
    reload = spawn(number)
    reloading.reached()

    assert (number(), other.call(number)) == (1, 1)
    reloading.open()
    assert (reload.result(), number(), other.call(number)) == (2, 2, 2)


def test_without_redis_calls_are_right_and_threads_share_a_load(shop, held, settings, spawn, pause):
    location = f"redis://127.0.0.1:{free_port()}/0"
    settings.CACHES = {"default": settings.CACHES["default"] | {"LOCATION": location}}
    calls = [spawn(held.function, shop.pk)]
    held.reached()
    rename(shop)
    joined = pause(Flights, "_follow", before=True)
    calls.append(spawn(held.function, shop.pk))
    joined.reached()

    assert len(held.function.runs) == 1
    joined.open()
    held.open()
    assert [call.result() for call in calls] == ["old", "new"]
    with pytest.raises(Unavailable, match="Redis is unavailable"):
        held.function.invalidate(shop.pk)


def test_while_queries_fail_an_old_result_is_served_and_a_miss_is_unavailable(shop, skip_ahead):
    name = cached(name_in_database)
    name(shop.pk)
    skip_ahead(2000)

    def fail(*_):
        raise OperationalError("The server closed the connection.")

    with connection.execute_wrapper(fail):
        assert name(shop.pk) == "old"
        with pytest.raises(Unavailable, match="closed the connection") as raised:
            name(404)
    assert isinstance(raised.value, OperationalError)


def test_a_scan_of_distinct_calls_is_bounded_and_leaves_the_hot_ones_hot(
    settings, new_process, redis
):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"MEMORY_BYTES": 100_000, "REDIS_KEYS": 50}
    process, square, hot = new_process(), counted(lambda n: n * n), range(-10, 0)
    with process.acting():
        for number in [*hot, *hot, *hot, *range(300)]:
            square(number)
        in_redis = sum(redis.pttl(name) > 5000 for name in stored_keys(redis))
        redis.delete(*stored_keys(redis))
        square.runs.clear()

        assert [square(number) for number in hot] == [number * number for number in hot]
    assert not square.runs
    assert in_redis == 50
    assert 90_000 < process.memory.shelf.bytes <= 100_000


def test_past_the_ration_an_entry_that_is_read_again_gets_its_whole_life(
    settings, new_process, redis
):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"REDIS_KEYS": 1}
    square = cached(lambda n: n * n)
    square(1), square(2)
    assert sorted(redis.pttl(name) > 5000 for name in stored_keys(redis)) == [False, True]

    new_process().call(square, 2)

    assert [redis.ttl(name) > 3600 for name in stored_keys(redis)] == [True, True]
