import pytest
from django.db import OperationalError, connection

from shops.api import errors

pytestmark = pytest.mark.django_db

ROUTES_WITH_AN_ID = [
    "GET /api/shops/{}/",
    "PUT /api/shops/{}/",
    "PATCH /api/shops/{}/",
    "DELETE /api/shops/{}/",
    "GET /api/shops/{}/offers/",
    "GET /api/offers/{}/",
    "DELETE /api/offers/{}/",
    "POST /api/offers/{}/orders/",
    "GET /api/orders/{}/",
    "POST /api/orders/{}/cancel/",
    "POST /api/orders/{}/pay/",
    "PATCH /api/offers/{}/",
    "POST /api/offers/{}/restock/",
    "POST /api/shops/{}/offers/",
]
OTHER_ROUTES = ["GET /api/shops/", "POST /api/shops/", "GET /api/categories/", "GET /api/orders/"]


def fail(*_):
    raise OperationalError("the server closed the connection")


def call(client, route, pk=1):
    return client.generic(*route.format(pk).split(), '{"quantity": 1}', "application/json")


@pytest.mark.parametrize("route", ROUTES_WITH_AN_ID)
def test_a_bad_id_is_a_json_404(editor, route):
    for pk in ["0", "-1", "99999", "9" * 19, "9" * 5000, "abc", "1.5", "%00", "%C2%B2", "", "1/2"]:
        response = call(editor, route, pk)
        assert response.status_code == 404, pk
        assert response.json()["detail"]


@pytest.mark.parametrize("route", ROUTES_WITH_AN_ID + OTHER_ROUTES)
def test_a_database_error_is_a_json_503(editor, route):
    with connection.execute_wrapper(fail):
        response = call(editor, route)
    assert (response.status_code, response.json()["code"]) == (503, "unavailable")
    assert response["Retry-After"]


def test_the_cause_of_many_503s_is_logged_once(client, caplog, monkeypatch):
    monkeypatch.setattr(errors, "_quiet_until", {})
    with connection.execute_wrapper(fail):
        for _ in range(3):
            client.get("/api/shops/")
    assert caplog.text.count("the server closed the connection") == 1


@pytest.mark.parametrize("value", ["NaN", r'"\ud800"'])
def test_bad_input_is_a_400_in_the_browsable_api_too(editor, value):
    for url, field in [("/api/shops/", "rating"), ("/api/offers/1/orders/", "quantity")]:
        body = f'{{"{field}": {value}}}'
        page = editor.generic("POST", url, body, "application/json", HTTP_ACCEPT="text/html")
        assert page.status_code == 400
        assert field in page.data


def test_the_docs_page_refuses_other_methods(client):
    assert client.options("/api/docs/").status_code == 405


def test_a_route_without_its_final_slash_is_redirected(client):
    assert client.get("/api/shops/1")["Location"] == "/api/shops/1/"
