import pytest

from shops.cache.operating import audit
from shops.cache.sources.wiring import wiring_of
from shops.caches import offer_cache, shop_cache
from tests.cache.support import name_of, rename
from tests.factories import OfferFactory, ShopFactory
from tests.operating.commands import run
from tests.operating.support import cached, drop_a_trigger, read, rename_unseen, write_unseen


@pytest.fixture
def shops(shops):
    run("warm_cache")
    return shops


def test_a_right_cache_passes_and_is_left_as_it_was(shops):
    cold = ShopFactory()
    read(OfferFactory(shop=cold), cache=offer_cache)
    assert run("check_cache") == (0, "Checked 3 shops: 0 wrong.\nChecked 1 offer: 0 wrong.", "")
    assert cached([*shops, cold]) == [True, True, True, False]


def test_each_kind_of_wrong_entry_is_listed_until_it_is_fixed(shops):
    changed, gone, right = shops
    shop_cache.get(999999)
    rename_unseen(changed)
    write_unseen("UPDATE shops_shop SET id = 999999 WHERE id = %s", [gone.pk])
    for flags in [], ["--fix"]:
        result = run("check_cache", "--model", "shops.Shop", *flags)
        assert result.status == 1
        assert set(result.out.splitlines()) == {
            f"shops.Shop {changed.pk} differs in name.",
            f"shops.Shop {gone.pk} is cached, but its row is gone.",
            "shops.Shop 999999 is cached as missing, but its row exists.",
            "Checked 4 shops: 3 wrong.",
        }
    assert run("check_cache").status == 0
    assert cached([right]) == [True]
    assert name_of(shop_cache.get(changed.pk)) == "unseen"


def test_a_sample_is_of_entries_that_would_be_served(shops):
    ShopFactory.create_batch(20)
    run("warm_cache")
    run("invalidate", "--all")
    run("warm_cache", *(shop.pk for shop in shops))
    assert "Checked 2 shops" in run("check_cache", "--sample", 2).out
    assert "Checked 3 shops" in run("check_cache", "--sample", 9).out


def test_a_change_that_is_recorded_but_not_yet_drained_is_no_alarm(shops, outsider):
    outsider().execute("UPDATE shops_shop SET name = 'new'")
    assert run("check_cache").status == 0


def test_a_write_and_a_refill_during_the_check_are_no_alarm(shops, pause, spawn):
    before_the_load = pause(shop_cache, "uncached", before=True)
    check = spawn(run, "check_cache")
    before_the_load.reached()
    rename(shops[0])
    assert name_of(shop_cache.get(shops[0].pk)) == "new"
    before_the_load.open()
    assert check.result(30).status == 0


def test_a_write_that_is_undone_during_the_check_is_no_alarm(shops):
    entries = dict(audit.entries_of(shop_cache, [shops[0].pk]))
    rename(shops[0])
    load = shop_cache.uncached

    def load_then_undo(*args):
        rows = load(*args)
        patch.undo()
        rename(shops[0], shops[0].name)
        read(shops[0])
        return rows

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shop_cache, "uncached", load_then_undo)
        assert audit.differences(shop_cache, entries) == {}


def test_a_missing_trigger_is_named_and_its_tables_entries_are_no_longer_served(shops):
    rename_unseen(shops[0])
    drop_a_trigger()
    result = run("check_cache")
    assert "must put triggers on shops_shop" in result.err
    assert "Checked 0 shops" in result.out
    assert name_of(shop_cache.get(shops[0].pk)) == "unseen"


def test_without_scan_it_checks_the_table_and_what_was_read_lately(shops, redis):
    read(shops[1])
    rename_unseen(shops[0])
    write_unseen("DELETE FROM shops_shop WHERE id = %s", [shops[1].pk])
    redis.execute_command("ACL", "SETUSER", "default", "-scan")
    try:
        result = run("check_cache")
    finally:
        redis.execute_command("ACL", "SETUSER", "default", "+@all")
    assert "Checked 3 shops: 2 wrong." in result.out
    assert "forbids SCAN" in result.err


def test_a_key_prefix_with_pattern_characters_and_a_stray_key_hide_nothing(settings, redis):
    settings.CACHES = {"default": settings.CACHES["default"] | {"KEY_PREFIX": "[a]*\\"}}
    read(ShopFactory())
    redis.set(f"{wiring_of('default').client.prefix}value:shops.Shop:junk:1", 1)
    assert "Checked 1 shop:" in run("check_cache").out
