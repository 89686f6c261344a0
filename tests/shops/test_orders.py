"""Races between orders, each forced by acting while a buyer stands at the mutex."""

from contextlib import contextmanager, nullcontext, suppress
from itertools import permutations, product

import pytest
from django.db import transaction
from django.utils import timezone

from shops.batches import Batches
from shops.cache.sources.wiring import wiring_of
from shops.expiry import expire_overdue_orders
from shops.models import Offer, Order
from shops.orders import Refused, buying, cancel_order, pay_order, place_order, restock, stock
from tests.factories import OfferFactory, UserFactory
from tests.servers import wait_until
from tests.shops.helpers import committed_once_awaited, in_thread, lock_waiters, needs_row_locks

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def user():
    return UserFactory().pk


@pytest.fixture
def meanwhile(monkeypatch):
    """Have another process act after the next buyer's first look, before their turn."""
    real = stock.mutex

    def arrange(action):
        def late_mutex(*args, **kwargs):
            monkeypatch.setattr(stock, "mutex", real)
            monkeypatch.setattr(buying, "_batches", Batches())
            in_thread(action).result()
            return real(*args, **kwargs)

        monkeypatch.setattr(stock, "mutex", late_mutex)

    return arrange


@pytest.fixture
def lost_mutex(monkeypatch):
    monkeypatch.setattr(stock, "mutex", lambda *args, **kwargs: nullcontext())


def stock_and_orders():
    return Offer.objects.get().stock, Order.objects.filter(status="placed").count()


def test_of_two_buyers_who_both_see_the_last_unit_one_is_refused(user, meanwhile):
    offer = OfferFactory(stock=1).pk
    meanwhile(lambda: place_order(offer, UserFactory().pk, 1))
    with pytest.raises(Refused, match="stock"):
        place_order(offer, user, 1)
    assert stock_and_orders() == (0, 1)


@pytest.mark.parametrize("spelling", ["key", '"key"'])
@pytest.mark.parametrize("units", [1, 5])
def test_a_repeat_at_the_same_moment_gets_the_first_order(user, meanwhile, units, spelling):
    offer = OfferFactory(stock=units).pk
    meanwhile(lambda: place_order(offer, user, 1, spelling))
    assert place_order(offer, user, 1, "key") == (Order.objects.get(), False)
    assert stock_and_orders() == (units - 1, 1)


def test_two_orders_at_once_cannot_pass_the_limit_together(user, meanwhile):
    offer = OfferFactory(stock=5, limit_per_buyer=1).pk
    meanwhile(lambda: place_order(offer, user, 1))
    with pytest.raises(Refused, match="limit"):
        place_order(offer, user, 1)
    assert stock_and_orders() == (4, 1)


def test_a_sale_that_ends_during_the_wait_sells_nothing(user, meanwhile):
    offer = OfferFactory(stock=5).pk
    meanwhile(lambda: Offer.objects.update(ends_at=timezone.now()))
    with pytest.raises(Refused, match="ended"):
        place_order(offer, user, 1)
    assert stock_and_orders() == (5, 0)


def test_a_price_that_changes_during_the_wait_sells_nothing(user, meanwhile):
    offer = OfferFactory(stock=5, price=1).pk
    meanwhile(lambda: Offer.objects.update(price=99))
    with pytest.raises(Refused, match="now 99"):
        place_order(offer, user, 1, price=1)
    assert stock_and_orders() == (5, 0)


def expire():
    Order.objects.update(pay_by=timezone.now())
    expire_overdue_orders()


ENDINGS = {
    "paid": lambda: pay_order(Order.objects.get()),
    "cancelled": lambda: cancel_order(Order.objects.get()),
    "expired": expire,
}


@pytest.mark.parametrize(("winner", "loser"), list(permutations(ENDINGS, 2)))
def test_of_paying_cancelling_and_expiring_the_first_wins(user, meanwhile, winner, loser):
    place_order(OfferFactory(stock=5, pay_within_s=600).pk, user, 2)

    def win():
        Order.objects.update(pay_by=None)  # It was decided before the order fell due.
        ENDINGS[winner]()

    meanwhile(win)
    with suppress(Refused):
        ENDINGS[loser]()
    assert Order.objects.get().status == winner
    assert Offer.objects.get().stock == (3 if winner == "paid" else 5)


@needs_row_locks
@pytest.mark.usefixtures("lost_mutex")
@pytest.mark.parametrize(("winner", "loser"), list(product(ENDINGS, ["paid", "cancelled"])))
def test_without_the_mutex_the_row_lock_still_picks_one_winner(user, winner, loser):
    place_order(OfferFactory(stock=5, pay_within_s=600).pk, user, 2)
    with committed_once_awaited():
        ENDINGS[winner]()
        second = in_thread(ENDINGS[loser])
    assert isinstance(second.exception(), Refused | None)
    assert Order.objects.get().status == winner
    assert Offer.objects.get().stock == (3 if winner == "paid" else 5)


@needs_row_locks
def test_a_locked_offer_does_not_hold_up_the_expiry_of_others(user):
    locked, free = OfferFactory.create_batch(2, stock=5)
    for offer in [locked, free]:
        place_order(offer.pk, user, 2)
    Order.objects.update(pay_by=timezone.now())
    with transaction.atomic():
        Offer.objects.select_for_update().get(pk=locked.pk)
        in_thread(expire_overdue_orders).result(timeout=20)
    assert [offer.stock for offer in Offer.objects.order_by("pk")] == [3, 5]


def test_a_restock_repeated_at_the_same_moment_is_added_once(user, meanwhile):
    offer = OfferFactory(stock=5).pk
    meanwhile(lambda: restock(offer, user, 2, "key"))
    assert not restock(offer, user, 2, "key")
    assert Offer.objects.get().stock == 7


def test_two_cancellations_at_once_return_the_stock_once(user, meanwhile):
    order, _ = place_order(OfferFactory(stock=5).pk, user, 2)
    meanwhile(lambda: cancel_order(Order.objects.get()))
    assert not cancel_order(order)
    assert stock_and_orders() == (5, 0)


def test_a_sold_out_refusal_takes_no_lock_and_only_reads(
    user, monkeypatch, django_assert_num_queries
):
    offer = OfferFactory(stock=0).pk
    monkeypatch.delattr(stock, "mutex")
    with django_assert_num_queries(1) as queries, pytest.raises(Refused):
        place_order(offer, user, 1, "key")
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_the_mutex_is_free_while_a_buyer_waits_for_the_invalidation(user, monkeypatch):
    offer = OfferFactory().pk
    writer, events, real_mutex = wiring_of("default").writer, [], stock.mutex

    @contextmanager
    def mutex(*args, **kwargs):
        with real_mutex(*args, **kwargs):
            yield
        events.append("released")

    monkeypatch.setattr(stock, "mutex", mutex)
    monkeypatch.setattr(writer, "settle", lambda *_: events.append("invalidated"))
    place_order(offer, user, 1)
    assert events == ["released", "invalidated"]


@needs_row_locks
@pytest.mark.usefixtures("lost_mutex")
def test_without_the_mutex_the_row_lock_still_keeps_the_limit(user):
    offer = OfferFactory(stock=5, limit_per_buyer=1).pk
    with committed_once_awaited():
        place_order(offer, user, 1)
        second = in_thread(place_order, offer, user, 1)
    assert second.exception().code == "over_limit"
    assert stock_and_orders() == (4, 1)


@needs_row_locks
@pytest.mark.usefixtures("lost_mutex")
def test_without_the_mutex_a_sale_and_a_cancellation_do_not_deadlock(user):
    offer = OfferFactory(stock=5).pk
    order, _ = place_order(offer, user, 1)
    with committed_once_awaited(waiters=2):
        Offer.objects.select_for_update().get()
        sale = in_thread(place_order, offer, user, 2)
        wait_until(lock_waiters)
        cancellation = in_thread(cancel_order, order)
    assert sale.result()
    assert cancellation.result()
    assert stock_and_orders() == (3, 1)
