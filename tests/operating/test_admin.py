import os
import re
from time import time

import pytest
from django.contrib import admin
from django.core.management import call_command
from django.http import HttpResponse

from shops import cache
from shops.cache.counting import reports
from shops.cache.middleware import RecordReads
from shops.cache.operating.chart import _round_up
from shops.cache.sources import lifetimes
from shops.cache.sources.declaration import declarations
from shops.cache.views import cached_view
from shops.caches import offer_cache, shop_cache
from shops.models import Shop
from tests.cache.support import name_of
from tests.factories import OfferFactory, ShopFactory
from tests.operating.support import (
    LIST,
    PAGE,
    cached,
    calls_of,
    drop_a_trigger,
    read,
    rename_unseen,
    row_page,
    staff,
    steps_run,
    text_of,
    write_unseen,
)


def test_the_list_shows_each_state_from_one_look(admin_client, shops, wiring, monkeypatch):
    fresh, expired, rebuilding = shops
    ShopFactory()
    read(fresh)
    with monkeypatch.context() as patch:
        patch.setattr(lifetimes.Lifetimes, "ends", lambda *_, **__: (time() - 1, time() + 600))
        shop_cache.get(expired.pk)
    steps, rounds = steps_run(monkeypatch), calls_of(monkeypatch, wiring.freshness, "refresh")
    with wiring.locks.take([shop_cache.key(str(rebuilding.pk))]):
        page = admin_client.get(LIST).text
    shown = re.findall(r'class="cache-state .*?>(.*?)<', page)
    assert shown == ["Not cached", "Rebuilding", "Expired", "Fresh"]
    assert (len(rounds), steps().count("fetch"), steps().count("holders")) == (1, 1, 1)


def test_the_actions_act_on_the_selected_rows(admin_client, shops):
    def act(action, rows):
        data = {"action": action, "_selected_action": [row.pk for row in rows]}
        return text_of(admin_client.post(LIST, data, follow=True))

    assert "Warmed 2 shops." in act("warm_cache", shops[:2])
    assert "Invalidated 1 shop." in act("invalidate_cache", shops[:1])
    assert cached(shops) == [False, True, False]


def test_a_rows_page_describes_its_entry_without_loading_it(admin_client, shops, wiring):
    assert "Cache Not cached" in row_page(admin_client, shops[0])
    assert cached(shops[:1]) == [False]
    size = len(shop_cache.get(shops[0].pk).body)
    assert re.search(
        rf"Cache Fresh Age \d+ s Time left \d\d min Size {size} bytes "
        "Lock held by Nobody Matches the database Yes",
        row_page(admin_client, shops[0]),
    )
    with wiring.locks.take([shop_cache.key(str(shops[1].pk))]):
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
    button, drop = f"{LIST}{shop.pk}/cache/", {"do": "invalidate", "database": "default"}
    read(shop)
    assert "Invalidate" not in row_page(viewer, shop) + text_of(viewer.get(PAGE))
    viewer.post(LIST, {"action": "invalidate_cache", "_selected_action": shop.pk})
    for client, url in (viewer, button), (viewer, PAGE), (forger, button), (forger, PAGE):
        assert client.post(url, drop).status_code == 403
    assert viewer.post(PAGE, {"do": "warm", "model": "shops.Shop"}).status_code == 403
    assert editor.post(PAGE, drop).status_code == 403  # It would drop the offers too.
    assert editor.get(button, drop).url == f"{LIST}{shop.pk}/change/"
    assert editor.post(button, {"do": "dance"}).status_code == 400
    assert editor.post(PAGE, {"do": "warm", "model": "auth.User"}).status_code == 400
    assert editor.post(PAGE, drop | {"database": "other"}).status_code == 400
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
    admin_client.post(PAGE, {"do": "invalidate", "database": "default"})
    assert not any(cached(shops))
    admin_client.post(PAGE, {"do": "warm", "model": "shops.Shop"})
    assert cached(shops) == [True, False, False]


@pytest.mark.parametrize(
    ("harm", "headline"),
    [
        (lambda shop, *_: rename_unseen(shop), "The cache holds wrong entries"),
        (lambda _, wiring, __: wiring.counters.count("shops.Shop", "error", 1), "recent trouble"),
        (
            lambda _, wiring, redis: (
                redis.set(wiring.client.prefix + reports.TOTALS, "not a hash"),
                wiring.counters.count("shops.Shop", "stored", 1),
            ),
            "The counts are incomplete",
        ),
    ],
)
def test_the_pages_headline_names_the_trouble(admin_client, shops, wiring, redis, harm, headline):
    read(shops[0])
    harm(shops[0], wiring, redis)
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
    assert re.search("Warmed 0 of 1 shop. Redis is down.*Cache Unknown", warm())
    link.restore()
    assert "Warmed 1 shop." in warm()


def test_the_charts_scale_is_even_and_close_above_the_peak():
    for peak in [*range(2000), 99_999, 10**6, 10**6 + 1]:
        top = _round_up(peak)
        assert top % 2 == 0
        assert peak <= top <= max(10, 1.5 * peak)


def test_acting_from_categories_needs_the_right_to_change_shops(shops):
    categories = "/admin/shops/category/"
    data = {"action": "invalidate_cache", "_selected_action": shops[0].category_id}
    shop_cache.warm([shop.pk for shop in shops])
    outsider = staff("change_category", "view_shop")
    assert "Invalidate cache" not in outsider.get(categories).text
    outsider.post(categories, data)
    assert all(cached(shops))
    staff("change_category", "change_shop").post(categories, data)
    assert cached(shops) == [False, True, True]


def test_warming_a_row_repairs_what_its_panel_shows_as_wrong(admin_client, shops):
    read(shops[0])
    rename_unseen(shops[0])
    page = text_of(admin_client.post(f"{LIST}{shops[0].pk}/cache/", {"do": "warm"}, follow=True))
    assert re.search("Warmed 1 shop.*Cache Fresh.*Matches the database Yes", page)
    assert name_of(shop_cache.get(shops[0].pk)) == "unseen"


def test_the_page_repairs_each_kind_of_wrong_entry_that_it_lists(admin_client, shops):
    changed, gone, back = (shop.pk for shop in shops)
    shop_cache.get_many([changed, gone, back])
    shops[2].delete()
    assert shop_cache.get(back).body is None
    rename_unseen(shops[0])
    write_unseen("UPDATE shops_shop SET id = %s WHERE id = %s", [back, gone])
    page = text_of(admin_client.get(PAGE))
    for how in "differs in name", "is cached, but its row is gone", "is cached as missing":
        assert f"No: it {how}" in page
    page = text_of(admin_client.post(PAGE, {"do": "warm", "model": "shops.Shop"}, follow=True))
    assert "3 of the 3 most read, compared just now" in page
    names = [name_of(entry) for entry in shop_cache.get_many([changed, gone, back])]
    assert names == ["unseen", None, shops[1].name]


@pytest.mark.parametrize("url", [LIST, LIST + "{}/change/", PAGE])
def test_after_an_outside_write_no_page_shows_the_old_entry(admin_client, shops, outsider, url):
    read(shops[0])
    assert "Fresh" in text_of(admin_client.get(url.format(shops[0].pk)))
    outsider().execute("UPDATE shops_shop SET name = 'new'")
    assert "Fresh" not in text_of(admin_client.get(url.format(shops[0].pk)))


def test_without_its_trigger_a_row_is_shown_as_not_cached_and_why(admin_client, shops):
    read(shops[0])
    drop_a_trigger()
    page = text_of(admin_client.post(f"{LIST}{shops[0].pk}/cache/", {"do": "warm"}, follow=True))
    assert re.search("Warmed 0 of 1 shop.*triggers are missing", page)
    assert re.search("Cache Not cached Why .* must put triggers on shops_shop", page)
    assert shop_cache.get(shops[0].pk).source == "bypass"


def test_a_button_pressed_after_logging_out_leads_through_the_login_to_the_row(
    client, admin_user, shops
):
    login = client.post(f"{LIST}{shops[0].pk}/cache/", {"do": "warm"}).url
    page = client.post(login, {"username": "admin", "password": "password"}, follow=True)
    assert page.redirect_chain[-1][0] == f"{LIST}{shops[0].pk}/change/"
    assert "Cache Not cached" in text_of(page)


def test_a_button_of_a_deleted_row_leads_to_a_page_that_says_so(admin_client):
    page = text_of(admin_client.post(f"{LIST}999999/cache/", {"do": "warm"}, follow=True))
    assert "Perhaps it was deleted?" in page


def test_the_page_lists_functions_also_of_other_processes_to_who_may_view_every_model(wiring):
    for name in "<i>here</i>", "elsewhere":
        function = cache.cached(name=name)(lambda: Shop.objects.count())
        function(), function()
    del declarations["elsewhere"]
    page = text_of(staff("view_shop", "view_offer").get(PAGE))
    assert "&lt;i&gt;here&lt;/i&gt; function 50.0% 2 " in page
    assert "elsewhere 50.0% 2 " in page
    assert "shops.Offer model – 0 " in page
    assert "here" not in text_of(staff("view_shop").get(PAGE))


def test_a_cause_is_shown_until_five_minutes_of_reads_have_passed_without_it(
    admin_client, wiring, monkeypatch
):
    now = reports.current_minute()

    def count(minutes_ago, event):
        with monkeypatch.context() as patch:
            patch.setattr(reports, "current_minute", lambda: now - minutes_ago)
            wiring.counters.count("shops.Shop", event, 1)
            wiring.reporter.report()

    count(30, "cause It sulks. Cheer it up.")
    assert "Not cached. It sulks. Cheer it up." in text_of(admin_client.get(PAGE))
    count(20, "memory")
    assert "sulks" not in text_of(admin_client.get(PAGE))


def test_a_view_that_is_called_without_the_middleware_counts_as_bypassed(admin_client, rf):
    cached_view(lambda request: HttpResponse())(rf.get("/"))
    page = text_of(admin_client.get(PAGE))
    assert re.search(r"view 0.0% 1 Bypassed 1 Not cached\. [^%]*RecordReads", page)


def test_a_cause_that_is_no_fault_is_shown_only_while_nothing_is_cached(admin_client, rf):
    view = RecordReads(cached_view(lambda request: HttpResponse(), shared=True))
    view(rf.get("/", headers={"Authorization": "Bearer x"}))
    page = text_of(admin_client.get(PAGE))
    assert "Not cached. The request has an Authorization header" in page
    assert "The cache is working As of" in page
    view(rf.get("/"))
    assert "Authorization header" not in text_of(admin_client.get(PAGE))
