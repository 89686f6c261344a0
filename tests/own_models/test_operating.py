"""The commands, the admin and the metrics, for every declared model."""

from io import StringIO

import pytest
from django.contrib import admin
from django.core.management import CommandError, call_command
from django.urls import path

from shops.cache import declared
from shops.cache.admin import CacheAdminMixin
from tests.zoo.declarations import RecordsApart, animal_cache, book_cache, serializer, species_cache
from tests.zoo.factories import BookFactory
from tests.zoo.fixtures import is_hit
from tests.zoo.models import Bird, Book, Record, Species

pytestmark = [
    pytest.mark.usefixtures("zoo"),
    pytest.mark.django_db(transaction=True, databases=["default", "second"]),
]


class BookAdmin(CacheAdminMixin, admin.ModelAdmin):
    cache = book_cache


site = admin.AdminSite()
site.register(Book, BookAdmin)
urlpatterns = [path("admin/", site.urls)]


def command(*args):
    output = StringIO()
    call_command(*args, stdout=output)
    return output.getvalue()


@pytest.fixture
def rows(declare, settings):
    """A row of several cached models, by cache. One is in the second database."""
    settings.DATABASE_ROUTERS = [RecordsApart()]
    declare(serializer(Record, "text"))
    made = [
        BookFactory(),
        Bird.objects.create(name="Polly"),
        Species.objects.create(name="sea lion, {a}:*"),
        Record.objects.create(text="Fed"),
    ]
    return {cache: row for cache in declared() for row in made if isinstance(row, cache.model)}


def test_the_commands_take_every_kind_of_id(rows, settings):
    assert {animal_cache, species_cache} < rows.keys()
    for cache, row in rows.items():
        model = f"--model={cache.label}"
        command("warm_cache", model)
        assert is_hit(cache.get(row.pk))
        assert "Checked 1 " in command("check_cache", model)
        command("invalidate", model, str(row.pk))
        assert not is_hit(cache.get(row.pk))
    assert command("check_cache").count(": 0 wrong") == len(declared())
    command("invalidate", "--all")
    assert not any(is_hit(cache.get(row.pk)) for cache, row in rows.items())
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEFAULT_MODEL": ""}
    with pytest.raises(CommandError, match=r"Choose with --model: .*zoo\.Book"):
        command("warm_cache")


def test_the_cache_page_and_the_metrics_show_every_model(rows, admin_client):
    for cache, row in rows.items():
        cache.get(row.pk)
    page = admin_client.get("/admin/shopcache/overview/").text
    metrics = admin_client.get("/metrics").text
    for cache, row in rows.items():
        assert str(row.pk) in page
        assert f'model="{cache.label}"' in metrics
    assert admin_client.get("/healthz").json()["status"] == "ok"


@pytest.mark.urls(__name__)
def test_a_models_admin_shows_and_warms_its_entries(admin_client):
    pk = BookFactory().pk
    response = admin_client.post(f"/admin/zoo/book/{pk}/cache/", {"do": "warm"}, follow=True)
    assert "Warmed 1 book" in response.text
    assert "cache-state fresh" in admin_client.get("/admin/zoo/book/").text
