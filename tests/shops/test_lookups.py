import pytest

from shops.models import Shop
from tests.factories import ShopFactory

pytestmark = pytest.mark.django_db


def found(text):
    return list(Shop.objects.filter(name__contains_any_case=text).values_list("name", flat=True))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Corner Shop", "NER s"),
        ("Café Étoile", "CAFÉ étoile"),
        ("Café", "cafe\u0301"),
        ("Пекарня", "пЕКАР"),
        ("ΟΔΟΣ", "οδος"),
        ("İstanbul", "istanbul"),
        ("半山面馆", "面馆"),
    ],
)
def test_letter_case_is_ignored_in_every_alphabet(name, text):
    ShopFactory(name=name)
    ShopFactory(name="Other")
    assert found(text) == [name]


@pytest.mark.parametrize("symbol", "*?[]^$.\\%_(){}|+-'\"#&~")
def test_a_symbol_matches_only_itself(symbol):
    ShopFactory(name=f"a{symbol}b")
    ShopFactory(name="axb")
    assert found(symbol) == found(f"a{symbol}b") == [f"a{symbol}b"]
