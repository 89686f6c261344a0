"""Tests as a project would write them, with no thought for the cache."""

import os

from asgiref.sync import sync_to_async
from django.db import transaction
from django.test import TestCase, TransactionTestCase

from library.factories import BookFactory
from library.models import Book

CACHED = "UNCACHED" not in os.environ


class Cases:
    """Each uses the same id, and leaves behind what would mislead the other."""

    def read(self):
        return self.client.get("/books/1/")

    def test_a_case_sees_only_its_own_book(self):
        self.assertEqual(self.read().status_code, 404)
        BookFactory(pk=1, title=self.id())
        self.assertEqual(self.read().data["title"], self.id())
        Book.objects.update(title="Changed")
        self.assertEqual(self.read().json()["title"], "Changed")

    test_and_so_does_the_next = test_a_case_sees_only_its_own_book

    def test_a_rollback_is_not_seen(self):
        with transaction.atomic():
            BookFactory(pk=1)
            self.assertEqual(self.read().status_code, 200)
            transaction.set_rollback(True)
        self.assertEqual(self.read().status_code, 404)

    async def test_async_code_sees_it_too(self):
        await sync_to_async(BookFactory)(pk=1, title=self.id())
        response = await self.async_client.get("/titles/?id=2&id=1")
        self.assertEqual(response.json(), {"titles": [self.id()]})


class InATransaction(Cases, TestCase):
    def test_the_cache_is_bypassed(self):
        BookFactory(pk=1)
        self.read()
        self.assertIn("detail=bypass", self.read()["Cache-Status"])


class WithCommits(Cases, TransactionTestCase):
    def test_the_cache_is_used_if_there_is_one(self):
        BookFactory(pk=1)
        self.read()
        self.assertEqual("; hit;" in self.read()["Cache-Status"], CACHED)


class WithCommitsAndFewApps(WithCommits):
    # Its flush then sends no post_migrate.
    available_apps = ["django.contrib.auth", "django.contrib.contenttypes", "library"]
