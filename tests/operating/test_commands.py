import re

import pytest

from shops import cache
from shops.cache.operating import command, rows
from shops.caches import offer_cache, shop_cache
from shops.models import Offer, Shop
from tests.cache.support import name_of
from tests.factories import CategoryFactory, OfferFactory, ShopFactory
from tests.operating.commands import run
from tests.operating.support import cached, read, rename_unseen, steps_run
from tests.servers import RedisServer


def test_warming_without_ids_loads_every_shop_in_batches(monkeypatch):
    shops = ShopFactory.create_batch(5)
    monkeypatch.setattr(rows, "KEYS_PER_CALL", 2)
    steps = steps_run(monkeypatch)
    assert run("warm_cache") == (0, "Warmed 5 shops.", "")
    assert steps().count("store") == 3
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
        (["warm_cache", "--language", "klingon"], b"", "not in the LANGUAGES"),
        (["check_cache", "--time-zone", "../etc"], b"", "is not a time zone"),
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
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"DEFAULT_MODEL": ""}
    assert re.search("Choose with --model: .*shops.Offer, .*shops.Shop", run("invalidate", 1).err)


def test_invalidating_all_is_one_script_and_spares_other_keys(shops, redis, monkeypatch):
    run("warm_cache")
    redis.set("theirs", 1)
    steps = steps_run(monkeypatch)
    assert run("invalidate", "--all").out == "Invalidated every entry of the database 'default'."
    assert steps() == ["new_epoch"]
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


def test_invalidating_a_row_drops_every_entry_that_shows_it_and_no_other_rows(shops):
    shop, runs = shops[0], []

    @cache.cached
    def names(**conditions):
        runs.append(conditions)
        return list(Shop.objects.filter(**conditions).values_list("name", flat=True))

    @cache.cached
    def seller(pk):
        return Offer.objects.select_related("shop").get(pk=pk).shop.name

    def shown():
        lists = names(), names(pk=shop.pk), names(category=shop.category_id)
        return ["unseen" in each for each in (*lists, seller(offer.pk))]

    offer = OfferFactory(shop=shop)
    shown(), names(pk=shops[1].pk), read(shops[1])
    rename_unseen(shop)
    assert not any(shown())
    run("invalidate", shop.pk)
    assert all(shown())
    runs.clear()
    names(pk=shops[1].pk)
    assert not runs
    assert cached(shops[1:2]) == [True]


def test_a_row_that_is_only_embedded_can_be_invalidated(shops):
    run("warm_cache")
    result = run("invalidate", "--model", "shops.Category", shops[0].category_id)
    assert result.out == "Invalidated 1 category."
    assert cached(shops) == [False, True, True]


def test_warming_replaces_a_wrong_entry_and_leaves_a_right_one(shops):
    right = shop_cache.get(shops[1].pk)
    read(shops[0])
    rename_unseen(shops[0])
    assert run("warm_cache").out == "Warmed 3 shops."
    repaired = shop_cache.get(shops[0].pk)
    assert (name_of(repaired), repaired.source) == ("unseen", "redis")
    assert shop_cache.get(shops[1].pk).built_at == right.built_at


@pytest.mark.parametrize("ids", [[1], ["--all"]])
def test_an_invalidation_that_redis_did_not_answer_may_have_been_done(link, settings, ids):
    settings.SHOP_CACHE = settings.SHOP_CACHE | {"REDIS_TIMEOUT_S": 0.2}
    link.black_hole()
    result = run("invalidate", *ids)
    assert result.status == 1
    assert "may or may not have been done" in result.err


def test_warming_says_how_far_it_got_when_redis_goes_down(link, shops, monkeypatch):
    monkeypatch.setattr(rows, "KEYS_PER_CALL", 2)
    warm = shop_cache.warm
    monkeypatch.setattr(shop_cache, "warm", lambda pks: (warm(pks), link.cut())[0])
    assert run("warm_cache").err.startswith("Warmed 2 of 3 shops. Redis is")
    assert run("warm_cache").err.startswith("Warmed 0 of 3 shops. Redis is")


@pytest.mark.parametrize(
    ("policy", "batch"), [("allkeys-lru", 10), ("allkeys-lru", 200), ("noeviction", 10)]
)
def test_warming_more_than_redis_holds_says_how_many_are_cached(
    settings, monkeypatch, policy, batch
):
    monkeypatch.setattr(rows, "KEYS_PER_CALL", batch)
    images = [f"https://example.com/{'x' * 1000}"] * 10
    shops = Shop.objects.bulk_create(ShopFactory.build_batch(200, category=None, images=images))
    with RedisServer("--maxmemory-policy", policy) as small, small.client() as client:
        settings.CACHES = {"default": settings.CACHES["default"] | {"LOCATION": small.url}}
        client.config_set("maxmemory", client.info()["used_memory"] + 1_500_000)
        result = run("warm_cache")
        client.config_set("maxmemory", 0)
        held = sum(cached(shops))
    assert held < 200
    assert result.status == 1
    assert result.err.startswith(f"Warmed {held} of 200 shops.")
    assert ("Redis" if policy == "noeviction" else "Redis is full") in result.err
