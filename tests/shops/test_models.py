import pytest
from django.core.management import call_command
from django.db import IntegrityError
from django.db.models import F

from shops.models import Category, Offer, Shop
from tests.factories import CategoryFactory, OfferFactory
from tests.shops.helpers import committed_once_awaited, in_thread, needs_row_locks

pytestmark = pytest.mark.django_db


def test_the_migration_matches_the_models(capsys):
    call_command("makemigrations", "shops", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out


def test_the_sample_data_loads_and_is_valid():
    call_command("loaddata", "shops", "offers")
    for model in [Category, Shop, Offer]:
        assert model.objects.order_by("pk")[0].pk == 1
        for row in model.objects.all():
            row.full_clean()


def test_the_database_refuses_a_negative_stock():
    OfferFactory(stock=1)
    with pytest.raises(IntegrityError):
        Offer.objects.update(stock=F("stock") - 2)


def test_a_category_renamed_by_update_is_known_by_its_new_name_only():
    category = CategoryFactory(name="old")
    Category.objects.update(name="Épicerie")
    assert Category.objects.named("éPICERIE") == category
    assert Category.objects.named("old") is None


@needs_row_locks
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("spelling", ["éPICERIE", "Éｐｉｃｅｒｉｅ"])
def test_two_requests_that_bring_the_same_new_category_share_it(spelling):
    with committed_once_awaited():
        first = Category.objects.named_or_new("Épicerie")
        second = in_thread(Category.objects.named_or_new, spelling)
    assert second.result() == first
