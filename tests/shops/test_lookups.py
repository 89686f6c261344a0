import re
import sys
import unicodedata

import pytest
from django.db import connection

from shops.lookups import Folded
from shops.models import Shop
from shops.text import fold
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
        ("Joyería", "JOYERIA"),
        ("Joyeria", "joyería"),
        ("Joyeri\u0301a", "joyeria"),
        ("Ｘiao　Café", "xiao cafe"),
        ("123牛肉麵", "１２３牛"),
        ("ｶﾞｽﾄ", "ガスト"),
        ("Kettle’s", "kettle's"),
        ("Kettle's", "kettle’s"),
        ("Großer Smørrebrød", "grosser smorrebrod"),
        ("Two  \n words", "two words"),
        ("Two  words", "two words"),
        ("100%", "００％"),
        ("QUETZAL", "Tz"),
        ("Quetźal", "tz"),
        ("Strasse", "ß"),
        ("Straße", "ss"),
        ("Пекарня", "пЕ"),
    ],
)
def test_case_accents_width_and_quotes_are_ignored(name, text):
    ShopFactory(name=name)
    ShopFactory(name="Other")
    assert found(text) == [name]


@pytest.mark.parametrize("symbol", "*?[]^$.\\%_(){}|+-'\"#&~")
def test_a_symbol_matches_only_itself(symbol):
    ShopFactory(name=f"a{symbol}b")
    ShopFactory(name="axb")
    assert found(symbol) == found(f"a{symbol}b") == [f"a{symbol}b"]


@pytest.mark.parametrize(
    ("name", "text"), [("ガス", "カ"), ("한", "하"), ("कुल", "कल"), ("axb", "a％b"), ("ab", "＿")]
)
def test_another_spelling_is_not_found(name, text):
    ShopFactory(name=name)
    assert found(text) == []


def test_the_database_folds_every_character_as_python_does():
    # Those of an old Unicode, since Python and PostgreSQL each know a different newest one.
    characters = map(chr, range(1, sys.maxunicode))
    unusable = {"Cn", "Co", "Cs"}
    known = "".join(c for c in characters if unicodedata.ucd_3_2_0.category(c) not in unusable)
    names = ["x".join(known[start : start + 100]) for start in range(0, len(known), 100)]
    Shop.objects.bulk_create(Shop(name=name) for name in names)
    for name, folded in Shop.objects.values_list("name", Folded("name")):
        unspaced = re.sub(" ([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]) ", r"\1", folded)
        assert (unspaced if connection.vendor == "postgresql" else folded) == fold(name)
