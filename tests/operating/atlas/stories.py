"""Each runs in a process of its own, with this project's settings."""

import html
import re
import sys
from uuid import uuid4

from django.test import Client

from tests.operating.atlas.caches import city_cache, ticket_cache
from tests.operating.atlas.models import City, Ticket
from tests.operating.commands import run

NAMES = ["Leith", "New York", "Washington, D.C.", "a/b_c?{d}%20*", "西安"]


def without_the_admin():
    City.objects.bulk_create(City(name) for name in [*NAMES, "York"])
    assert run("warm_cache", "-", stdin="\r\n".join(NAMES).encode()) == (0, "Warmed 5 cities.", "")
    assert run("check_cache").out == "Checked 5 cities: 0 wrong."
    assert run("invalidate", "Leith, 西安", "New York").out == "Invalidated 3 cities."
    assert city_cache.get("New York").source == "rebuilt"
    assert run("warm_cache", "--hot", 5).out == "Warmed 1 city."
    assert Client().get("/healthz").json()["status"] == "ok"
    assert Client().get("/metrics").status_code == 401
    metrics = Client().get("/metrics", headers={"Authorization": "Bearer sesame"}).text
    assert 'shopcache_reads_total{model="atlas.City",source="rebuilt"} 1.0' in metrics
    assert "shops.cache.admin" not in sys.modules


def with_the_admin():
    from django.contrib.auth.models import User

    ticket = Ticket.objects.create(pk=uuid4())
    City.objects.bulk_create(map(City, NAMES))
    assert "--model: atlas.City, atlas.Ticket" in run("warm_cache").err
    warmed = run("warm_cache", "--model", "atlas.Ticket", ticket.pk.hex.upper(), ticket.pk)
    assert warmed.out == "Warmed 1 ticket."
    assert "Checked 1 ticket: 0 wrong." in run("check_cache").out
    ticket_cache.get(ticket.pk)
    city_cache.get_many(NAMES)

    client = Client()
    assert client.get("/healthz").status_code == 200
    client.force_login(User.objects.create_superuser("admin"))
    assert "/admin/shopcache/overview/" in client.get("/admin/").text
    page = client.get("/admin/shopcache/overview/").text
    assert str(ticket.pk) in page
    assert "6 of the 6 most read" in page
    for link in re.findall(r'href="(/admin/atlas/city/[^"]+/change/)"', page):
        row_page = client.get(html.unescape(link)).text
        (button,) = re.findall(r'action="([^"]+/cache/)"', row_page)
        assert "Invalidated 1 city." in client.post(button, {"do": "invalidate"}, follow=True).text
    assert client.get("/admin/atlas/city/").text.count("Not cached") == len(NAMES)
