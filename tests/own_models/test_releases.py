"""Each deploy has its own entries, which all of its processes share."""

import shutil

import pytest
from django.db import connection

from shops.cache.sources import keys
from tests.own_models.project import EXAMPLE
from tests.servers import ROOT
from tests.zoo.declarations import book_cache, serializer
from tests.zoo.factories import BookFactory
from tests.zoo.models import Book

KEY = """
import django
django.setup()
from library.caches import book_cache
print(book_cache.key("1"))
"""


@pytest.fixture
def key_of(project):
    """The key of a book under a fresh copy of the project, with a line added to one file."""

    def run(folder, changed=None, **variables):
        copy = shutil.copytree(EXAMPLE, project.directory / folder)
        if changed:
            (copy / changed).parent.mkdir(exist_ok=True)
            with (copy / changed).open("a") as file:
                file.write("\nFEE = 2\n")
        return project.run("-P", "-c", KEY, PYTHONPATH=f"{copy}:{ROOT}", **variables)

    return run


def test_the_same_code_has_the_same_keys_wherever_it_is_run(key_of):
    assert key_of("here", PYTHONHASHSEED=1) == key_of("there", "notes.md", PYTHONHASHSEED=2)


def test_a_change_to_any_code_or_template_changes_the_keys(key_of):
    files = [None, "library/serializers.py", "helpers.py", "library/templates/book.html"]
    files += ["config/settings.py", "Markdown-3.9.dist-info/METADATA"]
    assert len({key_of(f"copy{n}", name) for n, name in enumerate(files)}) == len(files)


def test_a_named_release_takes_the_place_of_the_code(zoo, settings):
    found = {book_cache.key("1")}
    for release in ("a", "b", "a"):
        settings.SHOP_CACHE = settings.SHOP_CACHE | {"RELEASE": release}
        found.add(book_cache.key("1"))
    assert len(found) == 3


@pytest.mark.parametrize(
    ("name", "value"),
    [("REST_FRAMEWORK", {"DATE_FORMAT": "%d"}), ("MEDIA_URL", "/files/"), ("USE_TZ", False)],
)
def test_a_setting_that_shapes_answers_changes_the_keys(settings, name, value):
    before = book_cache.key("1")
    setattr(settings, name, value)
    assert book_cache.key("1") != before


def test_sites_in_two_schemas_of_one_database_have_their_own_entries(monkeypatch):
    live = book_cache.key("1")
    with monkeypatch.context() as patch:
        patch.setitem(connection.settings_dict["OPTIONS"], "options", "-c search_path=staging")
        keys.forget()
        staging = book_cache.key("1")
    keys.forget()
    assert staging != live


def test_each_version_has_its_own_entries_and_a_write_invalidates_them_all(declare):
    book, shown = BookFactory(), serializer(Book, "title")
    caches = [declare(shown), declare(shown, version=2)]
    assert [cache.get(book.pk).source for cache in caches] == ["rebuilt", "rebuilt"]
    Book.objects.update(title="Persuasion")
    assert [cache.get(book.pk).data["title"] for cache in caches] == ["Persuasion"] * 2
