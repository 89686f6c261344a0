"""Keys follow the language and time zone. An operator means those of an ordinary caller."""

import pytest
from django.utils import timezone, translation

from shops.cache.operating.audience import as_caller
from shops.caches import shop_cache
from tests.operating.commands import run
from tests.operating.support import LIST, PAGE, rename_unseen, row_page, text_of


def operators_own_zone(get_response):
    def middleware(request):
        with timezone.override("Asia/Tokyo" if request.path.startswith("/admin/") else None):
            return get_response(request)

    return middleware


@pytest.fixture(autouse=True)
def negotiating(settings):
    added = ["django.middleware.locale.LocaleMiddleware", f"{__name__}.operators_own_zone"]
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, *added]


@pytest.fixture
def operator(admin_client):
    admin_client.defaults["HTTP_ACCEPT_LANGUAGE"] = "de"
    return admin_client


def is_hit(client, shop, **headers):
    return "; hit" in client.get(f"/api/shops/{shop.pk}/", headers=headers)["Cache-Status"]


def test_the_column_the_panel_and_the_page_show_an_ordinary_callers_entry(operator, client, shops):
    assert not is_hit(client, shops[0])
    assert not is_hit(client, shops[1], accept_language="de")
    rename_unseen(shops[0])
    assert text_of(operator.get(LIST)).count("Fresh") == 1
    assert "No: it differs in name" in row_page(operator, shops[0])
    assert "Cache Not cached" in row_page(operator, shops[1])
    assert "Wrong: 1 of the 1 most read" in text_of(operator.get(PAGE))


def test_the_buttons_and_actions_warm_for_an_ordinary_caller(operator, client, shops):
    assert not is_hit(client, shops[2], accept_language="fr")
    operator.post(f"{LIST}{shops[0].pk}/cache/", {"do": "warm"})
    operator.post(LIST, {"action": "warm_cache", "_selected_action": shops[1].pk})
    operator.post(PAGE, {"do": "warm", "model": "shops.Shop"})
    assert [is_hit(client, shop) for shop in shops] == [True, True, True]


def test_the_commands_warm_and_check_for_an_ordinary_caller(client, shops):
    with translation.override("de"), timezone.override("Asia/Tokyo"):
        run("warm_cache", shops[0].pk)
        assert "Checked 1 shop:" in run("check_cache").out
    assert is_hit(client, shops[0])
    assert not is_hit(client, shops[0], accept_language="de")


def test_the_commands_take_another_language_and_time_zone(client, shops):
    run("warm_cache", shops[0].pk, "--language", " de_DE")
    assert is_hit(client, shops[0], accept_language="de")
    assert "Checked 0 shops" in run("check_cache").out
    assert "Checked 1 shop:" in run("check_cache", "--language", "de").out
    run("warm_cache", shops[1].pk, "--language", "fr", "--time-zone", "europe/paris")
    with translation.override("fr"), timezone.override("Europe/Paris"):
        assert shop_cache.get(shops[1].pk).source == "redis"


def test_invalidating_a_row_drops_it_in_every_language(client, shops):
    def hits():
        return [is_hit(client, shops[0], accept_language=code) for code in ("en", "de", "fr")]

    hits()
    assert all(hits())
    run("invalidate", shops[0].pk)
    assert not any(hits())


def test_acting_as_a_caller_leaves_the_threads_language_as_it_was(settings):
    settings.LANGUAGE_CODE = "en-GB"  # Once activated, it is spelt "en-gb".
    with as_caller():
        pass
    assert translation.get_language() == "en-GB"
