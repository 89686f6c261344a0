"""Buyers who wait for one offer in one process are served in one transaction."""

import threading
from concurrent.futures import wait
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.db import IntegrityError, OperationalError, connection, transaction

from shops.cache import Unavailable, mutex
from shops.cache.sources.wiring import wiring_of
from shops.caches import offer_cache
from shops.idempotency import KeyReused
from shops.models import Offer, Order
from shops.orders import Refused, buying, cancel_order, place_order, stock
from tests.factories import OfferFactory, OrderFactory, UserFactory
from tests.servers import wait_until
from tests.shops.helpers import in_thread, lock_waiters, needs_row_locks

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(stock, "WAIT_S", 60)
    monkeypatch.setattr(buying, "CROWDED_S", 60)
    monkeypatch.setattr(buying, "_crowded_until", {})


@pytest.fixture
def buyers():
    return [user.pk for user in UserFactory.create_batch(4)]


def line_up(offer, *purchases, buy=place_order):
    """Start each purchase once the one before it is waiting."""
    answers = []
    for purchase in purchases:
        answers.append(in_thread(buy, offer, *purchase))
        wait_until(lambda: buying._batches.waiting(offer) == len(answers))
    return answers


def together(offer, *purchases, buy=place_order):
    with mutex(f"offer:{offer}", wait_s=60):
        answers = line_up(offer, *purchases, buy=buy)
    assert not wait(answers, timeout=60).not_done
    return answers


def codes(answers):
    return [each.exception().code if each.exception() else "sold" for each in answers]


def test_one_insert_gives_each_buyer_their_own_order(buyers):
    offer, statements = OfferFactory(stock=20).pk, []

    def note(execute, sql, *args):
        statements.append(sql.split()[0])
        return execute(sql, *args)

    def buy(*args):
        with connection.execute_wrapper(note):
            return place_order(*args)

    purchases = list(zip(reversed(buyers), [1, 2, 3, 4], "abcd", strict=True))
    answers = together(offer, *purchases, buy=buy)

    for answer, purchase in zip(answers, purchases, strict=True):
        order, new = answer.result()
        stored = Order.objects.get(pk=order.pk)
        assert (stored.buyer_id, stored.quantity, stored.idempotency_key, new) == (*purchase, True)
    assert (statements.count("INSERT"), statements.count("UPDATE")) == (1, 1)
    assert Offer.objects.get().stock == 10


def test_the_last_units_go_in_order_of_arrival_to_those_whom_they_suffice(buyers):
    answers = together(OfferFactory(stock=3).pk, *zip(buyers, [2, 2, 1, 1], strict=True))
    assert codes(answers) == ["sold", "sold_out", "sold", "sold_out"]
    assert Offer.objects.get().stock == 0


def test_a_limit_counts_live_orders_of_this_offer_from_before_and_within_the_turn(buyers):
    offer, (ann, bob, *_) = OfferFactory(limit_per_buyer=2).pk, buyers
    place_order(offer, ann, 1)
    cancel_order(place_order(offer, bob, 2, "a")[0])
    place_order(OfferFactory().pk, bob, 2, "b")

    answers = together(offer, (ann, 1, "a"), (ann, 1, "b"), (bob, 2), (bob, 1))

    assert codes(answers) == ["sold", "over_limit", "sold", "over_limit"]


def test_twins_in_one_turn_make_one_order_and_another_buyer_may_use_their_key(buyers):
    offer, (ann, bob, *_) = OfferFactory(stock=9).pk, buyers
    first, twin, changed, other = together(
        offer, (ann, 1, "k"), (ann, 1, '"k"'), (ann, 2, "k"), (bob, 1, "k")
    )
    assert first.result() == (Order.objects.get(buyer=ann), True)
    assert twin.result() == (Order.objects.get(buyer=ann), False)
    assert isinstance(changed.exception(), KeyReused)
    assert other.result() == (Order.objects.get(buyer=bob), True)
    assert Offer.objects.get().stock == 7


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("fault", [{"buyer": 999_999}, {"quantity": 0}, {"quantity": -5}], ids=str)
def test_an_order_that_the_database_rejects_fails_no_other(buyers, place, fault):
    purchases = [(buyer, 1) for buyer in buyers[:2]]
    purchases.insert(place, (fault.get("buyer", buyers[2]), fault.get("quantity", 1)))

    answers = together(OfferFactory(stock=5).pk, *purchases)

    assert isinstance(answers.pop(place).exception(), IntegrityError)
    assert {each.result()[0] for each in answers} == set(Order.objects.all())
    assert Offer.objects.get().stock == 3


def test_a_commit_whose_answer_is_lost_is_not_tried_again(buyers):
    def lose_the_answer():
        raise OperationalError("The connection broke.")

    def after_the_insert(execute, sql, *args):
        if sql.startswith("INSERT"):
            transaction.on_commit(lose_the_answer)
        return execute(sql, *args)

    def buy(*args):
        with connection.execute_wrapper(after_the_insert):
            return place_order(*args)

    answers = together(OfferFactory(stock=5).pk, (buyers[0], 1), (buyers[1], 1), buy=buy)

    assert all(isinstance(each.exception(), OperationalError) for each in answers)
    assert (Offer.objects.get().stock, Order.objects.count()) == (3, 2)


def test_when_the_turn_never_comes_all_are_told_and_later_buyers_are_served(buyers, monkeypatch):
    offer, give_up = OfferFactory().pk, threading.Event()

    def jammed(*args, **kwargs):
        give_up.wait(60)
        raise Unavailable("It stayed locked.")

    with monkeypatch.context() as patch:
        patch.setattr(stock, "mutex", jammed)
        answers = line_up(offer, (buyers[0], 1), (buyers[1], 1))
        give_up.set()
        assert all(isinstance(each.exception(60), Unavailable) for each in answers)
    assert in_thread(place_order, offer, buyers[2], 1).result(60) == (Order.objects.get(), True)


def test_nobody_is_answered_before_the_cache_shows_the_sale(buyers, monkeypatch):
    offer, writer = OfferFactory(stock=5).pk, wiring_of("default").writer
    settle, reached, go_on = writer.settle, threading.Event(), threading.Event()
    assert offer_cache.get(offer).data["stock"] == 5

    def held_settle(*args):
        reached.set()
        go_on.wait(60)
        settle(*args)

    def buy_and_look(*args):
        place_order(*args)
        return offer_cache.get(offer).data["stock"]

    monkeypatch.setattr(writer, "settle", held_settle)
    with mutex(f"offer:{offer}", wait_s=60):
        answers = line_up(offer, (buyers[0], 1), (buyers[1], 1), buy=buy_and_look)
    assert reached.wait(60)
    answered_early = wait(answers, timeout=0.1).done
    go_on.set()

    assert not answered_early
    assert [each.result(60) for each in answers] == [3, 3]


def test_a_buyer_who_comes_after_the_turn_began_gets_the_next(buyers):
    offer, late = OfferFactory(stock=5).pk, []

    def at_the_insert(execute, sql, *args):
        if sql.startswith("INSERT"):
            late.extend(line_up(offer, (buyers[1], 2)))
        return execute(sql, *args)

    with connection.execute_wrapper(at_the_insert):
        place_order(offer, buyers[0], 1)

    assert late[0].result(60) == (Order.objects.get(buyer=buyers[1]), True)
    assert Offer.objects.get().stock == 2


def test_a_callers_rollback_takes_nobody_elses_order_with_it(buyers, monkeypatch):
    offer, others = OfferFactory(stock=5).pk, []

    def late_mutex(*args, **kwargs):
        monkeypatch.setattr(stock, "mutex", held_mutex)
        others.append(in_thread(place_order, offer, buyers[1], 2))
        wait_until(lambda: arrived.is_set() or buying._batches.waiting(offer) == 2)
        return mutex(*args, **kwargs)

    def held_mutex(*args, **kwargs):
        arrived.set()
        rolled_back.wait(60)
        return mutex(*args, **kwargs)

    arrived, rolled_back = threading.Event(), threading.Event()
    monkeypatch.setattr(stock, "mutex", late_mutex)
    with transaction.atomic():
        place_order(offer, buyers[0], 1)
        transaction.set_rollback(True)
    rolled_back.set()

    assert others[0].result(60) == (Order.objects.get(), True)
    assert Offer.objects.get().stock == 3


def test_in_a_crowd_a_buyer_waits_with_no_query_and_is_still_judged(buyers):
    offer, (ann, bob, cat, dan) = OfferFactory(stock=9, price=2).pk, buyers
    earlier, _ = together(offer, (ann, 1, "k"), (bob, 1))[0].result()
    connected = {}

    def buy(offer, buyer, *args):
        try:
            return place_order(offer, buyer, *args)
        finally:
            connected[buyer] = connection.connection is not None

    repeat, *rest = together(
        offer, (ann, 1, "k"), (bob, 1, None, Decimal(1)), (cat, 8), (dan, 1), buy=buy
    )

    assert repeat.result() == (earlier, False)
    assert codes(rest) == ["price_changed", "sold_out", "sold"]
    assert not connected[dan]


def test_once_a_crowd_has_bought_everything_refusals_take_no_turn(buyers, monkeypatch):
    offer = OfferFactory(stock=3).pk
    together(offer, (buyers[0], 1), (buyers[1], 1))
    place_order(offer, buyers[2], 1)
    monkeypatch.delattr(stock, "mutex")
    with pytest.raises(Refused, match="stock"):
        place_order(offer, buyers[3], 1)


@needs_row_locks
def test_buyers_who_reuse_their_keys_on_two_offers_at_once_cause_no_deadlock(buyers):
    (offer, other), (ann, bob, cat, _) = OfferFactory.create_batch(2), buyers
    with transaction.atomic():
        OrderFactory(offer=other, buyer=User(pk=ann), idempotency_key="k")
        with mutex(f"offer:{offer.pk}", wait_s=60):
            *reused, innocent = line_up(offer.pk, (bob, 1, "k"), (ann, 1, "k"), (cat, 1, "k"))
        wait_until(lock_waiters)
        OrderFactory(offer=other, buyer=User(pk=bob), idempotency_key="k")

    assert all(isinstance(each.exception(60), KeyReused) for each in reused)
    assert innocent.result(60) == (offer.orders.get(), True)


@needs_row_locks
def test_during_a_sale_only_the_next_turn_waits_at_the_row(buyers):
    offer, late = OfferFactory(stock=3).pk, []

    def at_the_insert(execute, sql, *args):
        if sql.startswith("INSERT"):
            late.extend(line_up(offer, *((buyer, 1) for buyer in buyers[1:])))
            assert wait_until(lock_waiters) == 1
        return execute(sql, *args)

    with connection.execute_wrapper(at_the_insert):
        place_order(offer, buyers[0], 1)

    assert codes(late) == ["sold", "sold", "sold_out"]
