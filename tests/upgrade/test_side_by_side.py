"""0.1.0 and this version on one database: before the migration, after it, and after going back."""

import json
from time import sleep

from tests.faults.stage import source
from tests.servers import wait_until
from tests.soak.checker import P4_S

SHOP = "/api/shops/1/"


def wait_for_hit(site):
    wait_until(lambda: source(site.request(SHOP)) == "memory")


def name(site):
    return site.request(SHOP).json()["name"]


def rename(site, name, token):
    assert site.request(SHOP, "PATCH", data={"name": name}, token=token).status == 200


def test_data_stored_by_0_1_0_opens_whole(old_site, new_site):
    def rows(site):
        dump = json.loads(site.manage("dumpdata").stdout)
        return {(row["model"], row["pk"]): row["fields"] for row in dump}

    token = old_site.printed("Token")
    order = {"data": {"quantity": 1}, "token": token, "headers": {"Idempotency-Key": "first"}}
    assert old_site.request("/api/offers/1/orders/", "POST", **order).status == 201
    rename(old_site, "Café 咖啡", token)
    wait_for_hit(old_site)  # Its entries stay in Redis.
    shown, stored = old_site.request(SHOP).json(), rows(old_site)
    old_site.stop()

    new_site.manage("migrate")

    opened = rows(new_site)
    assert {model for model, _ in stored} >= {"shops.shop", "shops.offer", "shops.order"}
    assert {key: {f: opened[key][f] for f in fields} for key, fields in stored.items()} == stored
    wait_for_hit(new_site.start())
    assert new_site.request(SHOP).json().items() >= shown.items()


def test_each_version_reads_what_the_other_writes_and_the_migration_reverses(old_site, new_site):
    token = old_site.printed("Token")
    wait_for_hit(old_site)
    new_site.manage("migrate")
    new_site.start()
    sleep(P4_S)  # 0.1.0 may take this long to find that its triggers are gone.

    for writer, reader in [(old_site, new_site), (new_site, old_site)]:
        created = writer.request("/api/shops/", "POST", data={"name": "New"}, token=token)
        assert reader.request(created.headers["Location"]).json()["name"] == "New"
        wait_for_hit(new_site)
        rename(writer, by := f"By {writer.port}", token)
        assert name(writer) == by
        sleep(P4_S)
        assert name(reader) == by
    assert source(old_site.request(SHOP)) == "bypass"

    wait_for_hit(new_site)
    new_site.manage("migrate", "shopcache", "0001")
    old_site.manage("migrate")  # Which puts its own triggers back.

    wait_for_hit(old_site)
    assert name(old_site) == by
    rename(old_site, "Gone back", token)
    assert name(old_site) == "Gone back"
    sleep(P4_S)
    assert (name(new_site), source(new_site.request(SHOP))) == ("Gone back", "bypass")
