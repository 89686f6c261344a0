from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.contrib.auth.models import Permission
from django.db import connection, connections, transaction
from rest_framework.authtoken.models import Token
from rest_framework.test import APIClient

from tests.factories import UserFactory
from tests.servers import wait_until

needs_row_locks = pytest.mark.skipif(
    connection.vendor == "sqlite", reason="SQLite has one writer at a time, and no row locks"
)


def user_with(*permissions, **fields):
    user = UserFactory(**fields)
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    return user


def client_of(user):
    client = APIClient(HTTP_AUTHORIZATION=f"Token {Token.objects.get_or_create(user=user)[0]}")
    client.default_format = "json"
    return client


def in_thread(function, *args, **kwargs):
    """Start the call on a database connection of its own, and return its future."""

    def run():
        try:
            return function(*args, **kwargs)
        finally:
            connections.close_all()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(run)
    pool.shutdown(wait=False)
    return future


def lock_waiters():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


@contextmanager
def committed_once_awaited(waiters=1):
    """A PostgreSQL transaction that commits only when other connections wait for its locks."""
    with transaction.atomic():
        yield
        wait_until(lambda: lock_waiters() >= waiters)
