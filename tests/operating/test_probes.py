import pytest
from django.db import OperationalError, connection
from prometheus_client.parser import text_string_to_metric_families

from shops.cache import cached
from shops.cache.changes import triggers
from shops.cache.operating import health
from shops.cache.sources.declaration import declarations
from shops.cache.sources.rows import model_cache
from tests.operating.support import PAGE, drop_a_trigger, read, staff

TOKEN = {"Authorization": "Bearer sesame"}


def scrape(client):
    response = client.get("/metrics", headers=TOKEN)
    assert response.status_code == 200
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


def test_metrics_count_reads_rebuilds_and_health(client, shops):
    read(shops[0], 4)
    found = scrape(client)
    assert sum(value for key, value in found.items() if key[0] == "shopcache_reads_total") == 4
    assert found["shopcache_reads_total", "shops.Shop", "rebuilt"] == 1
    assert found["shopcache_rebuilds_total", "shops.Shop"] == 1
    assert found["shopcache_errors_total", "shops.Offer"] == 0
    assert found["shopcache_redis_up", "default"] == 1


def test_during_an_outage_metrics_show_the_backlog_and_no_false_zeros(client, link, shops):
    link.cut()
    shops[0].save()
    found = scrape(client)
    assert found["shopcache_redis_up", "default"] == 0
    assert found["shopcache_change_backlog", "default"] == 1
    assert not any(key[0].endswith("_total") for key in found)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Bearer sésame", "Basic sesame"])
@pytest.mark.parametrize("token", ["", "sesame"])
def test_metrics_are_not_public(client, settings, header, token):
    settings.SHOP_CACHE = {"METRICS_TOKEN": token}
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_staff_see_metrics_only_if_they_may_view_every_cached_model():
    assert staff("view_shop").get("/metrics").status_code == 401
    assert staff("view_shop", "view_offer").get("/metrics").status_code == 200


def test_health_is_degraded_exactly_while_redis_is_down(client, link):
    assert client.get("/healthz/").json()["status"] == "ok"
    link.cut()
    response = client.get("/healthz")
    assert response.status_code == 200
    assert response.json() == {
        "status": "degraded",
        "database": "ok",
        "redis": "down",
        "triggers": "ok",
    }
    link.restore()
    assert client.get("/healthz").json()["status"] == "ok"


def test_health_is_degraded_while_a_trigger_is_missing(client):
    drop_a_trigger()
    assert client.get("/healthz").json().items() >= {
        ("status", "degraded"),
        ("triggers", "missing"),
    }


def test_health_fails_while_the_database_does(client, monkeypatch):
    def fail(_):
        raise OperationalError("no route to db.internal")

    dialect = triggers.DIALECTS[connection.vendor]
    monkeypatch.setattr(health, "MAX_AGE_S", 0)
    with monkeypatch.context() as patch:
        patch.setattr(dialect, "stamp", fail)
        patch.setattr(dialect, "is_no_answer", lambda _: True)
        response = client.get("/healthz")
    assert (response.status_code, response.json()["status"]) == (503, "failed")
    assert "db.internal" not in response.text
    assert client.get("/healthz").status_code == 200


def test_metrics_count_a_function_that_only_another_process_has_imported(client):
    cached(name="elsewhere")(lambda: 1)()
    del declarations["elsewhere"]
    assert scrape(client)["shopcache_reads_total", "elsewhere", "rebuilt"] == 1


def test_where_no_model_is_cached_only_a_superuser_sees_the_counts(admin_client, monkeypatch):
    clerk = staff("view_shop", "view_offer")
    monkeypatch.setattr(model_cache, "_declared", [])
    assert [clerk.get(url).status_code for url in ("/metrics", PAGE)] == [401, 403]
    assert [admin_client.get(url).status_code for url in ("/metrics", PAGE)] == [200, 200]
