import pytest

from shops.caches import shop_cache
from shops.models import Category, Offer, Order, Shop
from shops.orders import place_order
from tests.factories import CategoryFactory, OfferFactory, OrderFactory, ShopFactory, UserFactory
from tests.shops.admin.tab import Tab, page_of
from tests.shops.helpers import committed_once_awaited, in_thread, needs_row_locks, user_with

pytestmark = pytest.mark.django_db
commits = pytest.mark.django_db(transaction=True)


def act(client, action, *rows, **more):
    data = {"action": action, "_selected_action": [row.pk for row in rows], **more}
    return client.post(f"/admin/shops/{rows[0]._meta.model_name}/", data, follow=True)


def save_offer(client, offer, **changes):
    data = {"shop": offer.shop_id, "title": offer.title, "price": offer.price, **changes}
    return client.post(f"/admin/shops/offer/{offer.pk}/change/", data)


@pytest.mark.parametrize("model", [Category, Shop, Offer, Order])
def test_each_model_can_be_searched_in_any_letter_case_and_opened(admin_client, model):
    OrderFactory(offer__title="Été", offer__shop__name="Été", offer__shop__category__name="Été")
    OrderFactory()
    url = f"/admin/shops/{model._meta.model_name}/"
    (row,) = admin_client.get(url, {"q": "éTÉ"}).context["cl"].result_list
    assert "Été" in admin_client.get(f"{url}{row.pk}/change/").text


def test_a_shop_can_be_added_with_every_other_box_emptied(admin_client):
    admin_client.post("/admin/shops/shop/add/", {"name": "A", "sold": "", "images": ""})
    assert Shop.objects.values_list("sold", "images").get() == (0, [])


@pytest.mark.parametrize(
    "images",
    [
        '["ftp://a.com/"]',
        r'["http://a.com/\u0000"]',
        "[1]",
        "3",
        r'["\ud800"]',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_images_must_be_web_addresses(admin_client, images):
    page = admin_client.post("/admin/shops/shop/add/", {"name": "A", "images": images})
    assert list(page.context["adminform"].errors) == ["images"]


def test_images_are_taken_one_to_a_line_and_a_bad_one_is_named(admin_client):
    tab = Tab(admin_client, "/admin/shops/shop/add/")
    tab = tab.after_sending(name="A", images="https://a.com/1\r\na.com/2")
    assert tab.errors["images"] == ["'a.com/2' is not an http or https URL."]
    tab.send(images=" https://a.com/1 \r\n\r\nhttps://a.com/2\r\n")
    assert Shop.objects.get().images == ["https://a.com/1", "https://a.com/2"]


def test_a_category_is_measured_as_it_will_be_stored(admin_client):
    page = admin_client.post("/admin/shops/category/add/", {"name": "\u095b" * 100})
    assert "at most 100 characters (it has 200)" in page.text


def test_a_second_spelling_of_a_category_is_refused(admin_client):
    CategoryFactory(name="Épicerie fine")
    page = admin_client.post("/admin/shops/category/add/", {"name": "éPICERIE  fine"})
    assert "already exists" in page.text


def test_categories_show_how_many_shops_they_have(admin_client):
    ShopFactory.create_batch(2, category=CategoryFactory(name="a"))
    CategoryFactory(name="b")
    for query, counts in [("", [2, 0]), ("?shops__isempty=1", [0])]:
        rows = admin_client.get(f"/admin/shops/category/{query}").context["cl"].result_list
        assert [row.shop_count for row in rows] == counts


@commits
def test_category_actions_warm_and_invalidate_their_shops_only(admin_client):
    chosen, other = ShopFactory.create_batch(2)
    assert "Warmed 1 shop" in act(admin_client, "warm_cache", chosen.category).text
    assert [shop_cache.get(shop.pk).source == "rebuilt" for shop in [chosen, other]] == [
        False,
        True,
    ]
    assert "Invalidated 1 shop" in act(admin_client, "invalidate_cache", chosen.category).text
    assert [shop_cache.get(shop.pk).source == "rebuilt" for shop in [chosen, other]] == [
        True,
        False,
    ]


@pytest.mark.parametrize("model", ["category", "order"])
def test_a_viewer_is_offered_no_actions(client, model):
    client.force_login(user_with(f"view_{model}", is_staff=True))
    assert client.get(f"/admin/shops/{model}/").context["action_form"] is None


def test_a_new_offer_is_given_its_stock(admin_client):
    data = {"shop": ShopFactory().pk, "title": "A", "price": 1, "stock": 7}
    admin_client.post("/admin/shops/offer/add/", data)
    assert Offer.objects.get().stock == 7


@pytest.mark.parametrize(("restock", "left"), [("", 7), (5, 12), (-7, 0)])
def test_saving_an_offer_keeps_sales_made_since_the_form_was_opened(admin_client, restock, left):
    offer = OfferFactory(stock=10)
    place_order(offer.pk, UserFactory().pk, 3)
    save_offer(admin_client, offer, title="New", stock=10, restock=restock)
    assert Offer.objects.values_list("title", "stock").get() == ("New", left)


@needs_row_locks
@commits
def test_saving_an_offer_keeps_a_sale_that_commits_during_the_save(admin_client):
    offer = OfferFactory(stock=10)
    with committed_once_awaited():
        place_order(offer.pk, UserFactory().pk, 3)
        save = in_thread(save_offer, admin_client, offer, restock=5)
    assert (save.result().status_code, Offer.objects.get().stock) == (302, 12)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"restock": -11}, "The stock is now 10"),
        ({"restock": 10**20}, "The stock is now 10"),
        (
            {
                "starts_at_0": "2030-01-02",
                "starts_at_1": "09:00",
                "ends_at_0": "2030-01-01",
                "ends_at_1": "09:00",
            },
            "The sale must end after it starts.",
        ),
    ],
)
def test_impossible_terms_are_explained(admin_client, changes, message):
    assert message in save_offer(admin_client, OfferFactory(stock=10), **changes).text


def test_an_order_can_be_cancelled_once_but_not_edited_or_deleted(admin_client):
    order = OrderFactory(offer__stock=0, quantity=2)
    for page in ["add", f"{order.pk}/change", f"{order.pk}/delete"]:
        assert admin_client.post(f"/admin/shops/order/{page}/").status_code == 403
    question = Tab(admin_client, "/admin/shops/order/", act(admin_client, "cancel", order))
    assert Order.objects.get().status == "placed"
    question.send()
    assert "Cancelled 0 orders." in act(admin_client, "cancel", order, post="yes").text
    history = admin_client.get(page_of(order, "history")).text
    assert history.count("Cancelled, which returned 2 to the stock.") == 1
    assert Offer.objects.get().stock == 2


@pytest.mark.parametrize(
    ("query", "problem"), [({"area": "\0"}, "NUL"), ({"q": "a " * 1500}, "at most 200 characters")]
)
def test_a_search_that_the_database_would_fail_on_is_refused(admin_client, query, problem):
    ShopFactory.create_batch(2)
    assert problem in admin_client.get("/admin/shops/shop/", query, follow=True).text


def test_an_order_shows_its_date_total_and_shop(admin_client):
    order = OrderFactory(quantity=3, price="2.50", title="As sold", offer__shop__name="Kettle")
    Order.objects.update(created_at="2030-01-01T09:00Z")
    page = admin_client.get(page_of(order)).text
    for text in ["Jan. 1, 2030, 9 a.m. UTC", "7.50", "Kettle, ", "As sold", "Cancel order"]:
        assert text in page


def test_staff_cancel_a_paid_order_only_on_purpose(admin_client):
    order = OrderFactory(offer__stock=0)
    assert "Marked 1 order as paid." in act(admin_client, "pay", order, post="yes").text
    assert f"{order} is paid" in act(admin_client, "cancel", order, post="yes").text
    assert Offer.objects.get().stock == 0
    act(admin_client, "cancel", order, post="yes", even_if_paid="on")
    assert Offer.objects.get().stock == 1


def found(client, model, **query):
    return list(client.get(f"/admin/shops/{model}/", query).context["cl"].result_list)


def test_a_row_is_found_by_its_id_before_those_that_only_mention_it(admin_client):
    wanted, other = ShopFactory(pk=9003, address=""), ShopFactory(pk=9004, name="9003 Teas")
    order = OrderFactory(pk=9003)
    assert found(admin_client, "shop", q=" 9003 ") == [wanted, other]
    assert found(admin_client, "shop", q="#9003") == [wanted]
    assert found(admin_client, "order", q="Order 9003") == [order]
    assert found(admin_client, "order", q="9" * 30) == []


def test_the_area_filter_finds_what_the_api_finds(admin_client):
    for area in ["Old Town", "old  town", "Óld Town", "Harbour"]:
        ShopFactory(area=area)
    assert admin_client.get("/admin/shops/shop/").text.count('href="?area=') == 2
    assert len(found(admin_client, "shop", area="Old Town")) == 3


def test_shops_are_searched_as_in_the_api_or_by_external_id(admin_client):
    shop, _ = ShopFactory(name="Joyería Sol", area="Harbour", external_id="osm/7"), ShopFactory()
    assert found(admin_client, "shop", q="joyeria harbour") == [shop]
    assert found(admin_client, "shop", q="osm/7") == [shop]


def pick(client, model, field, term):
    query = {"app_label": "shops", "model_name": model, "field_name": field, "term": term}
    return client.get("/admin/autocomplete/", query)


def test_the_pickers_need_no_right_to_view_and_tell_namesakes_apart(client):
    client.force_login(user_with("change_shop", is_staff=True))
    ShopFactory.create_batch(2, name="Kettle", address="", category=CategoryFactory(name="tea"))
    assert [row["text"] for row in pick(client, "shop", "category", "te").json()["results"]] == [
        "tea"
    ]
    assert len({row["text"] for row in pick(client, "offer", "shop", "ket").json()["results"]}) == 2
    assert pick(client, "order", "buyer", "").status_code == 403
    assert pick(client, "offer", "shop", "\0").status_code == 400


def test_a_sales_time_is_taken_in_the_zone_that_is_shown(admin_client, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    tab = Tab(admin_client, page_of(OfferFactory()))
    assert "Time zone: Asia/Shanghai." in tab.page.text
    tab.send(starts_at_0="2030-01-01", starts_at_1="09:00")
    assert Offer.objects.get().starts_at.isoformat() == "2030-01-01T01:00:00+00:00"
