"""Unpaid orders expire under other servers too, before any request has come."""

import sys

import pytest
from django.utils import timezone

from shops.models import Offer
from tests.factories import OrderFactory
from tests.servers import HOST, ROOT, Server, current_servers, environment, wait_until

pytestmark = pytest.mark.django_db(transaction=True)

COMMANDS = {
    "forked after loading": "gunicorn --preload --bind={host}:{port} shopsite.wsgi",
    "ASGI": "granian --interface=asginl --host={host} --port={port} shopsite.asgi:application",
}


class OtherServer(Server):
    def command(self):
        self.popen_options["env"] = environment(**current_servers(), PYTHONPATH=ROOT)
        return [sys.executable, "-m", *self.args[0].format(host=HOST, port=self.port).split()]


@pytest.mark.parametrize("kind", COMMANDS)
def test_an_order_that_fell_due_with_no_server_running_expires_once_one_starts(kind):
    OrderFactory(offer__stock=0, quantity=2, pay_by=timezone.now())
    with OtherServer(COMMANDS[kind]):
        wait_until(lambda: Offer.objects.get().stock == 2)
