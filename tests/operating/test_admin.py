import os
import re

import pytest
from django.contrib import admin
from django.core.management import call_command

from shops.cache import entry
from shops.cache.counting import reports
from shops.cache.operating.chart import _round_up
from shops.caches import offer_cache, shop_cache
from shops.models import Shop
from tests.factories import OfferFactory, ShopFactory
from tests.operating.support import (
    cached,
    drop_a_trigger,
    read,
    rename_unseen,
    scripts_run,
    staff,
    text_of,
)

LIST, PAGE = "/admin/shops/shop/", "/admin/shopcache/overview/"


def row_page(client, shop):
    return text_of(client.get(f"{LIST}{shop.pk}/change/"))


def test_the_list_shows_each_state_from_one_round_trip(admin_client, shops, runtime, monkeypatch):
    fresh, expired, rebuilding = shops
    ShopFactory()
    read(fresh)
    with monkeypatch.context() as patch:
        patch.setattr(entry.random, "uniform", lambda *_: -0.1)
        shop_cache.warm([expired.pk])
    scripts = scripts_run(monkeypatch)
    with runtime.locks.take([shop_cache.ids.name(rebuilding.pk)]):
        page = admin_client.get(LIST).text
    shown = re.findall(r'class="cache-state .*?>(.*?)<', page)
    assert shown == ["Not cached", "Rebuilding", "Expired", "Fresh"]
    assert [name for name in scripts if name not in ("report", "renew", "release")] == ["inspect"]


def test_the_actions_act_on_the_selected_rows(admin_client, shops):
    def act(action, rows):
        data = {"action": action, "_selected_action": [row.pk for row in rows]}
        return text_of(admin_client.post(LIST, data, follow=True))

    assert "Warmed 2 shops." in act("warm_cache", shops[:2])
    assert "Invalidated 1 shop." in act("invalidate_cache", shops[:1])
    assert cached(shops) == [False, True, False]


def test_a_rows_page_describes_its_entry_without_loading_it(admin_client, shops, runtime):
    assert "Cache Not cached" in row_page(admin_client, shops[0])
    assert cached(shops[:1]) == [False]
    size = len(shop_cache.get(shops[0].pk).body)
    assert re.search(
        rf"Cache Fresh Age \d+ s Time left \d\d min Size {size} bytes "
        "Lock held by Nobody Matches the database Yes",
        row_page(admin_client, shops[0]),
    )
    with runtime.locks.take([shop_cache.ids.name(shops[1].pk)]):
        assert re.search(rf"Lock held by \S+:{os.getpid()} ", row_page(admin_client, shops[1]))


def test_a_rows_page_says_how_its_entry_is_wrong(admin_client, shops):
    read(shops[0])
    rename_unseen(shops[0])
    assert "No: it differs in name" in row_page(admin_client, shops[0])


def test_a_rows_buttons_return_to_it_with_the_lists_filters(admin_client, shops):
    query = "?_changelist_filters=q%3Dtea"
    response = admin_client.post(f"{LIST}{shops[0].pk}/cache/{query}", {"do": "warm"})
    assert response.url == f"{LIST}{shops[0].pk}/change/{query}"
    assert cached(shops) == [True, False, False]


def test_adding_a_row_and_a_refused_form_still_open(admin_client, shops):
    assert "Lock held by" not in text_of(admin_client.get(f"{LIST}add/"))
    refused = text_of(admin_client.post(f"{LIST}{shops[0].pk}/change/", {"name": ""}))
    assert "Lock held by" in refused


def test_changes_are_posts_that_need_the_change_permission(shops):
    shop, viewer, editor = shops[0], staff("view_shop"), staff("change_shop")
    forger = staff("change_shop", "change_offer", enforce_csrf_checks=True)
    button, drop = f"{LIST}{shop.pk}/cache/", {"do": "invalidate", "model": "shops.Shop"}
    read(shop)
    assert "Invalidate" not in row_page(viewer, shop) + text_of(viewer.get(PAGE))
    viewer.post(LIST, {"action": "invalidate_cache", "_selected_action": shop.pk})
    for client, url in (viewer, button), (viewer, PAGE), (forger, button), (forger, PAGE):
        assert client.post(url, drop).status_code == 403
    assert viewer.post(PAGE, drop | {"do": "warm"}).status_code == 403
    assert editor.post(PAGE, drop).status_code == 403  # It would drop the offers too.
    assert editor.get(button, drop).status_code == 405
    assert editor.post(button, {"do": "dance"}).status_code == 400
    assert editor.post(PAGE, drop | {"model": "auth.User"}).status_code == 400
    assert cached([shop]) == [True]
    editor.post(button, drop)
    assert cached([shop]) == [False]


def test_the_page_is_on_the_index_of_those_who_may_view_a_cached_model(client):
    assert PAGE in staff("view_offer").get("/admin/").text
    assert PAGE in staff("view_offer").get("/admin/shopcache/").text
    assert PAGE not in staff("view_order").get("/admin/").text
    assert staff("view_order").get(PAGE).status_code == 403
    assert "/admin/login/" in client.get(PAGE).url


def test_the_page_shows_only_what_its_user_may_see(monkeypatch):
    offer = OfferFactory(title="Secret offer", shop__name="Hidden shop")
    read(offer, 7, offer_cache)
    read(offer.shop)
    monkeypatch.setattr(
        admin.site.get_model_admin(Shop), "get_queryset", lambda _: Shop.objects.none()
    )
    page = text_of(staff("view_shop").get(PAGE))
    assert "Reads 1 " in page
    assert "Secret offer" not in page
    assert "Hidden shop" not in page


def test_the_page_needs_no_table_or_migration(capsys):
    call_command("makemigrations", "--check", "--dry-run")
    call_command("dumpdata")
    assert "overview" not in capsys.readouterr().out.lower()


def test_the_page_sums_up_a_healthy_cache(admin_client):
    first, second = ShopFactory(name="<b>Tea</b>"), ShopFactory(name="Rye")
    read(second, 2)
    read(first, 6)
    page = text_of(admin_client.get(PAGE))
    assert "The cache is working As of" in page
    assert "2 of the 2 most read" in page
    assert "Hit rate 75.0% Reads 8 Rebuilds 2 Waits 0 Refused stores 0 Errors 0" in page
    assert re.search(rf"&lt;b&gt;Tea&lt;/b&gt; {first.pk} 6 Fresh .* Rye {second.pk} 2 Fresh", page)


def test_the_pages_buttons_invalidate_all_and_warm_the_most_read(admin_client, shops):
    read(shops[0])
    admin_client.post(PAGE, {"do": "invalidate", "model": "shops.Shop"})
    assert not any(cached(shops))
    admin_client.post(PAGE, {"do": "warm", "model": "shops.Shop"})
    assert cached(shops) == [True, False, False]


@pytest.mark.parametrize(
    ("harm", "headline"),
    [
        (lambda shop, *_: rename_unseen(shop), "The cache holds wrong entries"),
        (lambda _, runtime, __: runtime.counters.count("shops.Shop", "error"), "recent trouble"),
        (
            lambda _, runtime, redis: (
                redis.set(runtime.store.prefix + reports.TOTALS, "not a hash"),
                runtime.counters.count("shops.Shop", "stored"),
            ),
            "The counts are incomplete",
        ),
    ],
)
def test_the_pages_headline_names_the_trouble(admin_client, shops, runtime, redis, harm, headline):
    read(shops[0])
    harm(shops[0], runtime, redis)
    assert headline in text_of(admin_client.get(PAGE))


def test_the_page_names_a_table_without_triggers(admin_client):
    drop_a_trigger()
    assert re.search("Triggers are missing.*shops_shop", text_of(admin_client.get(PAGE)))


def test_the_page_opens_on_a_full_redis_and_says_so(admin_client, redis):
    redis.config_set("maxmemory", 1)
    try:
        assert "Redis is full" in text_of(admin_client.get(PAGE))
    finally:
        redis.config_set("maxmemory", 0)


def test_every_page_opens_while_redis_is_down_and_warming_works_once_it_is_back(
    admin_client, link, shops
):
    def warm():
        return text_of(
            admin_client.post(f"{LIST}{shops[0].pk}/cache/", {"do": "warm"}, follow=True)
        )

    link.cut()
    shops[0].save()
    assert re.search("Redis is down.*Change backlog 1 waiting", text_of(admin_client.get(PAGE)))
    assert text_of(admin_client.get(LIST)).count("Unknown") == 3
    assert re.search("could not be stored.*Cache Unknown", warm())
    link.restore()
    assert "Warmed 1 shop." in warm()


def test_the_charts_scale_is_even_and_close_above_the_peak():
    for peak in [*range(2000), 99_999, 10**6, 10**6 + 1]:
        top = _round_up(peak)
        assert top % 2 == 0
        assert peak <= top <= max(10, 1.5 * peak)
