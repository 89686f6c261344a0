"""What `serve` tells its operators."""

import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import wait_until
from tests.site.helpers import SHOP, at_once, demo_site, documented, order

pytestmark = pytest.mark.own_servers

REQUESTS = "shopsite_request_duration_seconds"


@pytest.fixture(scope="module")
def site():
    with demo_site("--workers=2", "--access-log", METRICS_TOKEN="sesame") as site:
        yield site


def samples(site):
    page = site.request("/metrics", headers={"Authorization": "Bearer sesame"}).body.decode()
    return [each for family in text_string_to_metric_families(page) for each in family.samples]


def total(site, name, **labels):
    found = [each for each in samples(site) if labels.items() <= each.labels.items()]
    return sum(each.value for each in found if each.name == name)


def test_requests_add_up_over_the_workers_by_route_and_status(site):
    def have_both_workers_answered():
        sent.extend(at_once(8, lambda: site.request("/api/offers/1/")))
        return len(list(site.directory.glob("shopsite-metrics-*/histogram_*"))) == 2

    sent = []
    wait_until(have_both_workers_answered)
    sent += at_once(40, lambda: site.request("/api/offers/1/"))
    site.request("/api/offers/987654/")
    found = {"route": "offer-detail", "method": "GET", "status": "200"}
    for _ in range(8):  # Whichever worker answers.
        assert total(site, f"{REQUESTS}_count", **found) == len(sent)
    assert total(site, f"{REQUESTS}_count", **found | {"status": "404"}) == 1
    assert 0 < total(site, f"{REQUESTS}_sum", **found) < 30 * len(sent)


def test_a_callers_own_text_makes_no_series(site):
    site.request("/made-up", "MADEUP")
    assert total(site, f"{REQUESTS}_count", route="other", method="other", status="404") == 1
    assert "made" not in str([each.labels for each in samples(site)]).lower()


def test_orders_are_counted_by_outcome(site):
    for _ in range(2):
        order(site, headers={"Idempotency-Key": "once"})
    order(site, data={"quantity": 1, "price": 12345})
    order(site, data={"quantity": 100_000})
    order(site, data={"quantity": 0})
    order(site, token=None)
    orders = [each for each in samples(site) if each.name == "shopsite_orders_total"]
    outcomes = ["placed", "replayed", "price_changed", "sold_out", "invalid", "unauthorized"]
    assert {each.labels["outcome"]: each.value for each in orders} == dict.fromkeys(outcomes, 1)


def test_the_documented_alerts_name_metrics_that_exist(site):
    site.request(SHOP)
    rules = re.findall(r"expr: (?:.|\n)+?for:", documented("groups:"))
    assert len(rules) == 3
    assert set(re.findall(r"shop(?:site|cache)_\w+", str(rules))) <= {e.name for e in samples(site)}


def test_the_access_log_has_one_line_for_each_request(site):
    site.request("/api/shops/7/")
    site.request("/caf%C3%A9%0Aforged")
    for line in ['"GET /api/shops/7/ HTTP/1.1" 200', '"GET /caf%C3%A9%0Aforged HTTP/1.1" 404']:
        wait_until(lambda line=line: line in site.output)
        assert site.output.count(line) == 1
