import pytest
from rest_framework.authtoken.models import Token
from rest_framework.views import APIView

from tests.factories import ShopFactory, UserFactory
from tests.shops.helpers import client_of

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def url():
    return f"/api/shops/{ShopFactory().pk}/"


@pytest.mark.parametrize("exists", [True, False])
def test_the_short_cut_answers_as_the_full_dispatch_does(client, url, exists, monkeypatch):
    url = url if exists else "/api/shops/999999/"
    client.get(url)
    full = client.get(url, {"through": "drf"})
    monkeypatch.delattr(APIView, "initial")
    short = client.get(url)
    assert short.status_code == full.status_code == (200 if exists else 404)
    assert (short.content, dict(short.headers)) == (full.content, dict(full.headers))


def test_a_hit_with_a_token_takes_no_query(url, django_assert_num_queries):
    reader = client_of(UserFactory())
    reader.get(url)
    with django_assert_num_queries(0):
        assert reader.get(url)["Cache-Status"] == "shopcache; hit; detail=memory"


@pytest.mark.parametrize("key", ["wrong", "' OR ''='", "%s", "a\0b", "two words"])
def test_a_wrong_token_is_refused_on_a_hit(client, url, key):
    Token.objects.create(user=UserFactory())
    client.get(url)
    assert client.get(url, headers={"Authorization": f"Token {key}"}).status_code == 401


def test_a_token_stops_working_when_its_user_is_switched_off(url):
    user = UserFactory()
    reader = client_of(user)
    assert reader.get(url).status_code == 200
    user.is_active = False
    user.save()
    assert reader.get(url).status_code == 401
