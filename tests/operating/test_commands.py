import pytest

from shops.cache.operating import bulk, command
from shops.caches import offer_cache, shop_cache
from tests.factories import CategoryFactory, OfferFactory, ShopFactory
from tests.operating.commands import run
from tests.operating.support import cached, read, scripts_run


def test_warming_without_ids_loads_every_shop_in_batches(monkeypatch):
    shops = ShopFactory.create_batch(5)
    monkeypatch.setattr(bulk, "NAMES_PER_SCRIPT", 2)
    scripts = scripts_run(monkeypatch)
    assert run("warm_cache") == (0, "Warmed 5 shops.", "")
    assert scripts.count("store") == 3
    assert {shop_cache.get(shop.pk).source for shop in shops} == {"redis"}


def test_warming_takes_each_id_once_however_it_is_spelt(shops):
    assert run("warm_cache", shops[0].pk, f"00{shops[0].pk}").out == "Warmed 1 shop."
    assert cached(shops) == [True, False, False]


def test_warming_names_ids_without_a_row_and_fails_if_none_has_one(shops):
    assert run("warm_cache", 999999, shops[0].pk) == (0, "Warmed 1 shop.", "No such shop: 999999.")
    assert run("warm_cache", 999999) == (1, "", "No such shop: 999999.")


@pytest.mark.parametrize(
    "form",
    [
        "{}\n{}\n",
        "{},{}",
        " {} ,  {}, \n\n",
        "\ufeff{}\r\n\r\n{}\r\n",
        "{}\r{}",
        "{}\t{}",
        "{};{}",
        '"{}","{}"',
        "[{}, {}]",
        "{}\xa0{}",
        "{}，{}",
    ],
)
def test_ids_on_standard_input_are_read_as_people_paste_them(shops, form):
    pasted = form.format(shops[0].pk, shops[2].pk).encode()
    assert run("warm_cache", "-", stdin=pasted).out == "Warmed 2 shops."
    assert cached(shops) == [True, False, True]
    assert run("invalidate", "-", stdin=pasted).out == "Invalidated 2 shops."
    assert not any(cached(shops))


@pytest.mark.parametrize("bad", ["abc", "1.5", "1-5", "9" * 30])
def test_a_bad_id_is_named_and_nothing_is_done(shops, bad):
    read(shops[0])
    for name, shop in ("invalidate", shops[0]), ("warm_cache", shops[1]):
        assert run(name, shop.pk, bad) == (
            1,
            "",
            f"'{bad}' is not an id of shops.Shop. Nothing was done.",
        )
    assert cached(shops) == [True, False, False]


@pytest.mark.parametrize(
    ("args", "stdin", "complaint"),
    [
        (["warm_cache", "-"], b"\r\n\n", "No ids"),
        (["warm_cache", "-"], "1\n".encode("utf-16"), "not UTF-8"),
        (["warm_cache", "-"], b"1 " * 51, "over 100 characters"),
        (["warm_cache", "--hot", "0"], b"", "'0' is not a whole number"),
        (["warm_cache", "1", "--hot", "5"], b"", "not both"),
        (["warm_cache", "1", "--category", "cafe"], b"", "not both"),
        (["warm_cache", "--category", ""], b"", "no category ''"),
        (["warm_cache", "--model", "shops.Offer", "--category", "cafe"], b"", "is for shops"),
        (["warm_cache", "--model", "shops.Order"], b"", "--model: shops.Offer, shops.Shop"),
        (["invalidate"], b"", "either ids or --all"),
        (["invalidate", "1", "--all"], b"", "either ids or --all"),
        (["check_cache", "--sample", "many"], b"", "'many' is not a whole number"),
    ],
)
def test_a_call_that_makes_no_sense_is_refused(shops, monkeypatch, args, stdin, complaint):
    monkeypatch.setattr(command, "MAX_INPUT_CHARACTERS", 100)
    read(shops[0])
    result = run(*args, stdin=stdin)
    assert result.status == 1
    assert complaint in result.err
    assert cached(shops) == [True, False, False]


def test_a_category_is_found_whatever_its_spaces_and_case(shops):
    cafe = ShopFactory(category=CategoryFactory(name="tea room"))
    assert run("warm_cache", "--category", " Tea  ROOM").out == "Warmed 1 shop."
    assert cached([cafe, *shops]) == [True, False, False, False]
    assert "Did you mean 'tea room'?" in run("warm_cache", "--category", "tea rom").err


def test_hot_warms_the_most_read_shops_that_still_exist(shops):
    gone = ShopFactory()
    for shop, times in zip([*shops, gone], [2, 1, 3, 9], strict=True):
        read(shop, times)
    gone.delete()
    run("invalidate", "--all")
    assert run("warm_cache", "--hot", 2).out == "Warmed 2 shops."
    assert cached(shops) == [True, False, True]
    run("warm_cache", "--hot", 1, "--category", shops[1].category.name)
    assert all(cached(shops))


def test_hot_warms_nothing_when_nothing_was_read(shops):
    result = run("warm_cache", "--hot", 5)
    assert result[:2] == (0, "Warmed 0 shops.")
    assert "No reads" in result.err


def test_bare_ids_are_shops_and_model_chooses_offers():
    offer = OfferFactory(pk=7, shop__pk=7)
    assert run("warm_cache", 7, "--model", " shops.offer").out == "Warmed 1 offer."
    assert cached([offer.shop]) == [False]
    assert run("invalidate", 7).out == "Invalidated 1 shop."
    assert cached([offer], offer_cache) == [True]
    run("invalidate", 7, "--model", "shops.Offer")
    assert cached([offer], offer_cache) == [False]


def test_without_a_default_model_ids_are_refused_with_the_choices(settings):
    settings.SHOP_CACHE = {}
    assert "Choose with --model: shops.Offer, shops.Shop" in run("invalidate", 1).err


def test_invalidating_all_is_one_script_and_spares_other_keys(shops, redis, monkeypatch):
    run("warm_cache")
    redis.set("theirs", 1)
    scripts = scripts_run(monkeypatch)
    assert run("invalidate", "--all").out == "Invalidated every entry of shops.Offer, shops.Shop."
    assert [name for name in scripts if name != "report"] == ["new_epoch"]
    assert not any(cached(shops))
    assert redis.get("theirs") == b"1"


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["warm_cache"], 1),
        (["warm_cache", "--hot", 1], 1),
        (["invalidate", 1], 1),
        (["invalidate", "--all"], 1),
        (["check_cache"], 2),
    ],
)
def test_a_command_fails_and_says_why_while_redis_is_down(link, shops, args, status):
    link.cut()
    result = run(*args)
    assert result[:2] == (status, "")
    assert "Redis is" in result.err
