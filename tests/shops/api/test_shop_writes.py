import pytest

from shops.models import Category, Order, Shop
from tests.factories import CategoryFactory, OfferFactory, OrderFactory, ShopFactory
from tests.shops.helpers import committed_once_awaited, in_thread, needs_row_locks

pytestmark = pytest.mark.django_db
commits = pytest.mark.django_db(transaction=True)

FULL = {
    "name": "半山面馆 & Sons",
    "category": "deli;cafe",
    "area": "Leith",
    "address": "",
    "external_id": "node/17",
    "phone": "+44 131 496 0000",
    "website": "https://example.com/",
    "longitude": -3.2029994,
    "latitude": 55.9377371,
    "avg_price": 12.5,
    "sold": 7,
    "review_count": 3,
    "rating": 4.75,
    "open_hours": "Mo-Fr 09:00-19:00; Sa-Su 10:00-18:00",
    "images": ["https://example.com/a.jpg"],
}


@pytest.fixture
def url():
    return f"/api/shops/{ShopFactory(name='Before').pk}/"


@commits
def test_a_created_shop_comes_back_unchanged(editor, client):
    created = editor.post("/api/shops/", FULL)
    read = client.get(created["Location"])
    assert created.status_code == 201
    assert FULL.items() <= read.json().items()
    assert (created.json(), created["ETag"]) == (read.json(), read["ETag"])


@pytest.mark.parametrize("format", ["json", "multipart"])
def test_only_the_name_is_required(editor, format):
    assert editor.post("/api/shops/", {"name": "A"}, format=format).json()["category"] is None
    assert list(editor.post("/api/shops/", {}, format=format).json()) == ["name"]


@commits
def test_each_write_shows_in_the_next_read(editor, client, url):
    shop = client.get(url).json()
    editor.put(url, shop | {"name": "Put"})
    assert client.get(url).json()["name"] == "Put"
    editor.patch(url, {"category": ""})
    assert client.get(url).json()["category"] is None
    assert editor.delete(url).status_code == 204
    assert client.get(url).status_code == 404


@commits
def test_an_anonymous_hit_skips_drf_and_the_database(client, url, django_assert_num_queries):
    client.get(url)
    with django_assert_num_queries(0):
        response = client.get(url)
    assert "hit" in response["Cache-Status"]
    assert not hasattr(response.wsgi_request, "auth")  # which DRF's dispatch sets


@pytest.mark.parametrize("method", ["post", "put", "patch", "delete"])
def test_writing_needs_a_token_and_the_permission(client, buyer, url, method):
    target = "/api/shops/" if method == "post" else url
    assert getattr(client, method)(target).status_code == 401
    assert getattr(buyer, method)(target, {"name": "After"}).status_code == 403
    assert Shop.objects.get().name == "Before"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ice Cream", "  ice   CREAM "),
        ("Épicerie", "éPICERIE"),
        ("Café", "cafe\u0301"),
        ("Straße", "STRASSE"),
        ("içecek", "İÇECEK"),
        ("KTV (24h)", "ｋｔｖ　（２４ｈ）"),
        ("Men's wear", "men’s wear\u200b"),
    ],
)
def test_spaces_and_letter_case_make_no_second_category(editor, first, second):
    for name in [first, second]:
        assert editor.post("/api/shops/", {"name": "A", "category": name}).data["category"] == first
    assert Category.objects.count() == 1


@pytest.mark.parametrize(
    ("field", "json"),
    [
        ("category", '"%s"' % (r"\u095b" * 100)),  # Each is two characters once stored.
        ("longitude", "180.1"),
        ("longitude", "NaN"),
        ("longitude", '"nan"'),
        ("longitude", "1e999"),
        ("longitude", "true"),
        ("latitude", "-91"),
        ("latitude", "9" * 400),
        ("rating", "5.1"),
        ("avg_price", "-1"),
        ("avg_price", "NaN"),
        ("avg_price", "1.234"),
        ("sold", "2147483648"),
        ("sold", "Infinity"),
        ("name", '" "'),
        ("open_hours", "9.30"),
        ("name", r'"a\u0000"'),
        ("name", r'"\ud800"'),
        ("images", '["javascript:alert(1)"]'),
        ("images", '["ftp://example.com/a"]'),
        ("images", r'["http://example.com/\u0000"]'),
        ("images", '"http://example.com/a"'),
        ("images", "null"),
        ("website", '"javascript:alert(1)"'),
        ("external_id", '"%s"' % ("x" * 101)),
        ("nmae", '"misspelt"'),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_names_its_field_and_leaves_nothing_behind(editor, field, json):
    body = f'{{"name": "A", "category": "new", "{field}": {json}}}'
    response = editor.post("/api/shops/", body, content_type="application/json")
    assert (response.status_code, list(response.json())) == (400, [field])
    assert not Shop.objects.exists()
    assert not Category.objects.exists()


def test_an_accent_makes_another_category(editor):
    for name in ["pâte", "pâté"]:
        assert editor.post("/api/shops/", {"name": "A", "category": name}).data["category"] == name


def test_an_external_id_belongs_to_one_shop(editor, url):
    assert editor.patch(url, {"external_id": "7"}).status_code == 200
    assert editor.patch(url, {"external_id": "7"}).status_code == 200
    second = editor.post("/api/shops/", {"name": "B", "external_id": " 7", "category": "new"})
    assert second.json() == {"external_id": ["Another shop has this external id."]}
    assert not Category.objects.filter(name="new").exists()


def test_many_shops_may_have_an_empty_external_id(editor):
    for _ in range(2):
        shop = editor.post("/api/shops/", {"name": "A", "external_id": ""}).json()
        assert shop["external_id"] is None


def test_too_many_images_are_refused_before_each_is_judged(editor):
    response = editor.post("/api/shops/", {"name": "A", "images": ["x"] * 101})
    assert response.json() == {"images": ["Ensure this field has no more than 100 elements."]}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'\xef\xbb\xbf{"name": "saved with a BOM"}\r\n', 201),
        (b"{", 400),
        (b"[]", 400),
        (b"null", 400),
        (b"\xff\xff\xff", 400),
        (rb'{"\ud800": 1}', 400),
        (b"[" * 100_000, 400),
        (b'{"name": "A"}' + b" " * 1_000_000, 413),
    ],
    ids=lambda value: str(value)[:24],
)
def test_any_body_gets_a_json_answer(editor, body, status):
    response = editor.post("/api/shops/", body, content_type="application/json")
    assert (response.status_code, response["Content-Type"]) == (status, "application/json")


def test_a_body_of_unknown_length_is_refused_rather_than_ignored(editor, url):
    response = editor.patch(url, {"name": "A"}, CONTENT_LENGTH="", HTTP_TRANSFER_ENCODING="chunked")
    assert response.status_code == 411


@pytest.mark.parametrize("method", ["put", "patch", "delete"])
def test_an_old_if_match_changes_nothing(editor, url, method):
    old = editor.get(url)["ETag"]
    Category.objects.update(name="renamed")
    for tag in [old, old.strip('"'), ""]:
        response = getattr(editor, method)(url, {"name": "After"}, HTTP_IF_MATCH=tag)
        assert response.status_code == 412
    assert Shop.objects.get().name == "Before"


@pytest.mark.parametrize("header", ["{}", '"other", {}', "*"])
def test_a_current_if_match_lets_the_write_through(editor, url, header):
    tag = editor.patch(url, {"longitude": -0.0, "avg_price": "-0"})["ETag"]
    assert editor.patch(url, {"name": "A"}, HTTP_IF_MATCH=header.format(tag)).status_code == 200


@needs_row_locks
@commits
def test_a_patch_that_waited_for_another_does_not_undo_it(editor, url):
    with committed_once_awaited():
        Shop.objects.update(category=CategoryFactory(name="first"))
        second = in_thread(editor.patch, url, {"name": "Second"})
    assert second.result().status_code == 200
    assert Shop.objects.values_list("category__name", "name").get() == ("first", "Second")


@needs_row_locks
@commits
def test_if_match_is_judged_after_the_wait_for_the_row(editor, url):
    tag = editor.get(url)["ETag"]
    with committed_once_awaited():
        Shop.objects.update(name="First")
        second = in_thread(editor.patch, url, {"name": "Second"}, HTTP_IF_MATCH=tag)
    assert second.result().status_code == 412


@commits
def test_patches_of_different_fields_at_once_all_last(editor, url):
    changes = {"name": "A", "area": "B", "address": "C", "sold": 4}
    patches = [in_thread(editor.patch, url, {field: value}) for field, value in changes.items()]
    assert {patch.result().status_code for patch in patches} == {200}
    assert Shop.objects.values(*changes).get() == changes


def test_a_shop_or_offer_with_orders_cannot_be_deleted(editor):
    offer = OrderFactory().offer
    for url in [f"/api/shops/{offer.shop_id}/", f"/api/offers/{offer.pk}/"]:
        response = editor.delete(url)
        assert (response.status_code, response.json()["code"]) == (409, "has_orders")
    assert Order.objects.get().offer.shop == offer.shop


@needs_row_locks
@commits
def test_an_order_in_progress_also_stops_the_delete(editor):
    offer = OfferFactory()
    with committed_once_awaited():
        offer.save()
        OrderFactory(offer=offer)
        delete = in_thread(editor.delete, f"/api/shops/{offer.shop_id}/")
    assert delete.result().status_code == 409
