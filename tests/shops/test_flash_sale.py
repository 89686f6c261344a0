"""A crowd buys from two real servers while processes and Redis fail."""

import http.client
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from rest_framework.authtoken.models import Token

from shops.models import Offer, Order
from shops.orders import place_order
from tests.factories import OfferFactory, UserFactory
from tests.servers import RedisServer, Site, current_servers, manage, wait_until
from tests.shops.helpers import lock_waiters, needs_row_locks

pytestmark = pytest.mark.django_db(transaction=True)

STOCK = 40
BUYERS = 80


@pytest.fixture(scope="module")
def servers(django_db_setup):
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer())
        variables = current_servers() | {"REDIS_URL": redis.url}
        yield redis, [stack.enter_context(Site("--workers=1", **variables)) for _ in range(2)]


@pytest.fixture
def sale(servers):
    redis, sites = servers
    redis.thaw()
    for server in [redis, *sites]:
        if not server.running:
            server.start()
    # Each test gets new content types, but the servers remember the id that they first read.
    ContentType.objects.filter(model="order").delete()
    ContentType.objects.clear_cache()
    orders = ContentType.objects.create(pk=100_000, app_label="shops", model="order")
    Permission.objects.create(content_type=orders, codename="change_order")
    return Sale(redis, sites)


class Sale:
    def __init__(self, redis, sites):
        self.redis, self.sites = redis, sites
        with transaction.atomic():
            self.offer = OfferFactory(stock=STOCK)
            self.tokens = [Token.objects.create(user=u) for u in UserFactory.create_batch(BUYERS)]

    def post(self, number, path, data=None):
        """Ask as a careful client does: again, at the other server, until there is an answer."""
        for attempt in range(number, number + 8):
            with suppress(OSError, http.client.HTTPException):
                answer = self.sites[attempt % 2].request(
                    path,
                    "POST",
                    data=data,
                    token=self.tokens[number],
                    headers={"Idempotency-Key": "same for every buyer"},
                )
                if answer.status != 503:
                    return answer
        raise AssertionError("Neither server answered.")

    def buy(self, number):
        return self.post(number, f"/api/offers/{self.offer.pk}/orders/", {"quantity": 1})


FAULTS = {
    "nothing fails": lambda sale: None,
    "a server is killed": lambda sale: sale.sites[0].kill(),
    "Redis is flushed": lambda sale: sale.redis.client().flushall(),
    "Redis is frozen": lambda sale: sale.redis.freeze(),
    "Redis is killed": lambda sale: sale.redis.kill(),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_every_unit_is_sold_exactly_once(sale, fault):
    def buy_and_cancel(number):
        answer = sale.buy(number)
        assert sale.post(number, f"{answer.headers['Location']}cancel/").status == 200
        return answer

    with ThreadPoolExecutor(12) as pool:
        # Too few to sell out, so the fault always strikes with stock left and buyers in mid-order.
        early = [pool.submit(sale.buy if n % 4 else buy_and_cancel, n) for n in range(STOCK)]
        early[5].result()
        FAULTS[fault](sale)
        answers = [each.result() for each in early]
        answers += pool.map(sale.buy, range(STOCK, BUYERS))

    live = Order.objects.filter(status="placed").aggregate(units=Sum("quantity"))["units"]
    placed = [answer.json()["id"] for answer in answers if answer.status == 201]
    assert {answer.status for answer in answers} == {201, 409}
    assert (Offer.objects.get().stock, live) == (0, STOCK)
    assert sorted(placed) == sorted(Order.objects.values_list("pk", flat=True))


@pytest.mark.parametrize("fault", ["a server is killed", "Redis is killed"])
def test_paying_cancelling_and_expiring_at_once_have_one_winner_each(sale, fault):
    users = [token.user for token in sale.tokens[:24]]
    for user in users:
        user.user_permissions.add(Permission.objects.get(codename="change_order"))
    ids = [place_order(sale.offer.pk, user.pk, 1)[0].pk for user in users]

    def ask(number, action):
        answer = sale.post(number, f"/api/orders/{ids[number]}/{action}/").json()
        return ids[number], answer.get("status") or answer["code"]

    with ThreadPoolExecutor(12) as pool:
        # Nobody asks about the last four, so only a server's own thread can expire them.
        answers = [pool.submit(ask, n, action) for n in range(20) for action in ["pay", "cancel"]]
        answers[5].result()
        FAULTS[fault](sale)
        Order.objects.filter(pk__in=ids[12:]).update(pay_by=timezone.now())
        told = {each.result() for each in answers}
    wait_until(lambda: not Order.objects.filter(status="placed").exists())

    assert told == set(Order.objects.filter(pk__in=ids[:20]).values_list("pk", "status"))
    assert {order.status for order in Order.objects.filter(pk__in=ids[20:])} == {"expired"}
    assert Offer.objects.get().stock + Order.objects.live().count() == STOCK


def test_an_idle_server_puts_unpaid_units_back_on_sale(sale):
    Offer.objects.update(pay_within_s=1)
    sale.buy(0)
    wait_until(lambda: Order.objects.get().status == "expired")
    url = f"/api/offers/{sale.offer.pk}/"
    wait_until(lambda: sale.sites[1].request(url).json()["stock"] == STOCK)


def test_repeats_at_once_on_both_servers_make_one_order(sale):
    sale.tokens = sale.tokens[:1] * 12
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(sale.buy, range(12)))
    assert {(each.status, each.json()["id"]) for each in answers} == {(201, Order.objects.get().pk)}
    assert Offer.objects.get().stock == STOCK - 1


@needs_row_locks
def test_a_crowd_waits_outside_the_database(sale):
    for site in sale.sites:  # Both have found Redis again after any earlier fault.
        url = f"/api/offers/{sale.offer.pk}/"
        wait_until(lambda: "hit" in site.request(url).headers["Cache-Status"])  # noqa: B023
    with ThreadPoolExecutor(12) as pool:
        with transaction.atomic():
            Offer.objects.select_for_update().get()
            answers = pool.map(sale.buy, range(12))
            wait_until(lock_waiters)
            wait_until(lambda: sale.redis.client().info()["blocked_clients"])
            assert lock_waiters() == 1
        assert {answer.status for answer in answers} == {201}


DIES = """
import os, signal
from django.db import connection, transaction
from shops.orders import place_order

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def at_the_insert(execute, sql, *args):
    if sql.startswith('INSERT INTO "shops_order"'):
        {moment}
    return execute(sql, *args)

with connection.execute_wrapper(at_the_insert):
    place_order({offer}, {buyer}, 2, "key")
"""


@pytest.mark.parametrize(
    ("moment", "committed"),
    [
        ("die()", False),
        ("execute(sql, *args); die()", False),
        ("transaction.on_commit(die)", True),
    ],
)
def test_a_buyer_killed_holding_the_mutex_can_retry_and_pays_once(moment, committed):
    offer, buyer = OfferFactory(stock=5).pk, UserFactory().pk
    script = DIES.format(moment=moment, offer=offer, buyer=buyer)
    assert manage("shell", "-c", script, check=False).returncode == -signal.SIGKILL
    assert (Offer.objects.get().stock, Order.objects.count()) == ((3, 1) if committed else (5, 0))

    order, new = place_order(offer, buyer, 2, "key")

    assert new is not committed
    assert (Offer.objects.get().stock, Order.objects.get()) == (3, order)
