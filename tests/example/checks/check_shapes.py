"""Two deploys of one serializer, side by side."""

from functools import cache
from types import ModuleType

import pytest
from django.db import connection

from checks.conftest import is_hit
from library.factories import BookFactory
from library.models import Book

SOURCE = """
from decimal import Decimal
from rest_framework import serializers
from library.models import Author, Book

FEE = Decimal("1.50")

def shout(text):
    return text.upper()

class AuthorSerializer(serializers.ModelSerializer):
    class Meta:
        model = Author
        fields = ["name"]

class BookSerializer(serializers.ModelSerializer):
    SUFFIX = "!"
    copies = serializers.DecimalField(5, 2)
    more = serializers.SerializerMethodField()

    class Meta:
        model = Book
        fields = ["title", "copies", "more"]

    def get_more(self, book, times=2):
        text = shout(book.title) * times + self.SUFFIX + self.mark()
        return [text, str(FEE), book.copies + 1, AuthorSerializer(book.author).data]

    @classmethod
    def mark(cls):
        return "?"
"""


@pytest.fixture
def deploy(declare):
    def run(source=SOURCE, **options):
        module = {"__name__": "deployed.serializers"}
        exec(source, module)
        return declare(module["BookSerializer"], related=["author"], **options)

    return run


def test_each_change_of_fields_or_code_has_its_own_entries(deploy, transactional_db):
    book = BookFactory()
    before = deploy().get(book.pk)
    assert is_hit(deploy().get(book.pk))
    for old, new in [
        ('["title", ', '["id", "title", '),
        ('["title", "copies"', '["copies", "title"'),
        ("(5, 2)", "(5, 1)"),
        ("copies + 1", "copies - 1"),
        ("times=2", "times=3"),
        ('"!"', '"."'),
        ('"?"', '"."'),
        ("1.50", "1.60"),
        ("upper", "lower"),
        ('["name"]', '["id"]'),
    ]:
        assert deploy(SOURCE.replace(old, new)).get(book.pk).body != before.body, old


@pytest.mark.parametrize("call", ["helpers.shout(", "remembered("])
def test_a_function_behind_a_module_or_a_decorator_is_part_of_the_shape(declare, call):
    def shape(method):
        helpers = ModuleType("deployed.helpers")
        exec(f"def shout(text): return text.{method}()", vars(helpers))
        module = {"__name__": "deployed", "helpers": helpers, "remembered": cache(helpers.shout)}
        exec(SOURCE.replace("= shout(", f"= {call}"), module)
        return declare(module["BookSerializer"]).payload.shape()

    assert shape("upper") == shape("upper") != shape("lower")


def test_sites_in_two_schemas_of_one_database_have_their_own_entries(deploy, monkeypatch):
    live = deploy().payload.shape()
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "options", "-c search_path=staging")
    assert deploy().payload.shape() != live


def test_a_write_invalidates_every_shape(deploy, transactional_db):
    book, caches = BookFactory(), [deploy(), deploy(version=2)]
    assert [cache.get(book.pk).source for cache in caches] == ["rebuilt", "rebuilt"]
    Book.objects.update(title="Persuasion")
    assert [cache.get(book.pk).data["title"] for cache in caches] == ["Persuasion"] * 2


def test_a_models_code_choices_and_order_are_part_of_the_shape(deploy, monkeypatch, settings):
    shapes = [deploy().payload.shape()]
    for target, name, value in [
        (Book, "__str__", lambda book: book.title),
        (Book._meta.get_field("copies"), "choices", [(1, "one")]),
        (Book._meta, "ordering", ["title"]),
        (settings, "REST_FRAMEWORK", {"COERCE_DECIMAL_TO_STRING": False}),
    ]:
        monkeypatch.setattr(target, name, value, raising=False)
        shapes.append(deploy().payload.shape())
    assert len(set(shapes)) == len(shapes)


def test_comments_and_moved_lines_keep_the_shape(deploy):
    assert deploy().payload.shape() == deploy("# A comment.\n\n" + SOURCE).payload.shape()
