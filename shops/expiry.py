"""Expires unpaid orders, on a thread in each server process, so that no scheduler is needed."""

import logging
import os
import random
import sys
import threading
from collections.abc import Callable

from django.core.exceptions import MiddlewareNotUsed
from django.core.signals import request_started
from django.db import InterfaceError, OperationalError, close_old_connections

from shops.cache import Unavailable, deferred_invalidation
from shops.models import Order
from shops.orders import expire_orders, overdue_orders

INTERVAL_S = 1

logger = logging.getLogger(__name__)


def expire_overdue_orders() -> None:
    offer_ids = list(overdue_orders().values_list("offer", flat=True).distinct())
    random.shuffle(offer_ids)  # So that processes share the work, rather than queue for it.
    with deferred_invalidation():
        for offer_id in offer_ids:
            try:
                expire_orders(offer_id)
            except Unavailable as error:
                logger.debug("Offer %s is left for the next round: %s", offer_id, error)


class ExpiryThread:
    """Keeps one thread going in the process that serves, also if it was forked after loading."""

    def __init__(self) -> None:
        self._stops: dict[int, threading.Event] = {}  # By process id, as a fork copies no thread.

    def start(self, **_: object) -> None:
        if (pid := os.getpid()) not in self._stops:
            stop = threading.Event()
            if self._stops.setdefault(pid, stop) is stop:
                threading.Thread(target=self._run, args=[stop], name="expiry", daemon=True).start()

    def stop(self) -> None:
        if stop := self._stops.pop(os.getpid(), None):
            stop.set()

    def _run(self, stop: threading.Event) -> None:
        failing = False
        while not stop.wait(INTERVAL_S):
            try:
                expire_overdue_orders()
                Order.objects.record_what_was_sold()
            except (InterfaceError, OperationalError) as error:
                # The cache and the API each log an outage already.
                logger.debug("Expiry is waiting for the database: %r", error)
            except Exception as error:  # Whatever it is, the thread must outlive it.
                if not failing:
                    logger.warning("Unpaid orders are not expiring: %r", error)
                failing = True
            else:
                if failing:
                    logger.warning("Unpaid orders are expiring again.")
                failing = False
            close_old_connections()


_thread = ExpiryThread()


def start_with_the_server(get_response: Callable[..., object]) -> None:
    """Named in MIDDLEWARE, which every server loads and no other command does."""
    # uWSGI forks without telling Python, so there each worker's first request starts it.
    if "uwsgi" not in sys.modules:
        _thread.start()
    # A parent that forks workers must not hand them its connection. If it also serves, its next
    # request starts the thread again.
    os.register_at_fork(after_in_parent=_thread.stop, after_in_child=_thread.start)
    request_started.connect(_thread.start)
    raise MiddlewareNotUsed


start_with_the_server.async_capable = True  # type: ignore[attr-defined]
