"""Orders that 0.1.0 placed, before the upgrade and during it."""

from tests.servers import wait_until

TITLE = "Coffee and cake for two"


def test_orders_of_0_1_0_keep_what_was_sold_and_their_keys(old_site, new_site):
    token = old_site.printed("Token")

    def buy(site, key):
        options = {"data": {"quantity": 1}, "token": token, "headers": {"Idempotency-Key": key}}
        response = site.request("/api/offers/1/orders/", "POST", **options)
        assert response.status == 201
        return response.json()

    def sold(order):
        order = new_site.request(f"/api/orders/{order['id']}/", token=token).json()
        return order["title"], order["shop"]

    def run(code):
        imports = "from shops.models import Offer, Order; "
        return new_site.manage("shell", "-v0", "-c", imports + code).stdout.strip()

    before = buy(old_site, '"quoted"')
    new_site.manage("migrate")
    run("Offer.objects.filter(pk=1).update(title='Second')")
    during = buy(old_site, "plain")
    run("offer = Offer.objects.get(pk=1); offer.title, offer.shop_id = 'Third', 2; offer.save()")
    new_site.start()
    beside = buy(old_site, "beside")

    assert [sold(order) for order in [before, during, beside]] == [
        (TITLE, 1),
        ("Second", 1),
        ("Third", 2),
    ]
    wait_until(lambda: run("print(Order.objects.filter(shop=None).count())") == "0")
    assert {buy(new_site, key)["id"] for key in ['"quoted"', "quoted"]} == {before["id"]}
    assert buy(new_site, '"new"')["id"] == buy(old_site, '"new"')["id"]
    assert (
        old_site.request(f"/api/orders/{during['id']}/cancel/", "POST", token=token).status == 200
    )
    wait_until(lambda: new_site.request("/api/offers/1/").json()["stock"] == 97)
