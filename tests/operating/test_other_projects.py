"""Other keys than integers, ATOMIC_REQUESTS, no admin, and no ModelCache."""

import html
import os
import re
from uuid import uuid4

import psycopg
import pytest

from tests.operating.project import NAMES, TICKET, Atlas
from tests.operating.support import PAGE, text_of


@pytest.fixture(scope="module")
def atlas(request, tmp_path_factory, redis_server):
    url, name = os.environ["DATABASE_URL"], f"atlas_{uuid4().hex}"
    if url.startswith("sqlite"):
        url = f"sqlite:///{tmp_path_factory.mktemp('atlas')}/db.sqlite3"
    else:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        url = f"{url.rpartition('/')[0]}/{name}"
    with Atlas(request.param, url, redis_server.url) as served:
        yield served


def having(parts):
    return pytest.mark.parametrize("atlas", [parts], indirect=True)


def source(atlas, name):
    return atlas.get("/city/", params={"id": name}).json()["source"]


@having("rows")
def test_the_commands_take_string_keys_that_hold_separators(atlas):
    warmed = atlas.manage("warm_cache", "-", input="\r\n".join(NAMES))
    assert (warmed.stdout, warmed.stderr) == ("Warmed 5 cities.\n", "")
    assert atlas.manage("check_cache").stdout == "Checked 5 cities: 0 wrong.\n"
    assert atlas.manage("invalidate", "Leith, 西安", "New York").stdout == "Invalidated 3 cities.\n"
    sources = [source(atlas, name) for name in NAMES]
    assert sources == ["rebuilt", "rebuilt", "redis", "redis", "rebuilt"]


@having("rows")
def test_the_probes_need_no_admin(atlas):
    assert atlas.get("/healthz").json()["status"] == "ok"
    assert atlas.get("/metrics").status_code == 401
    metrics = atlas.get("/metrics", headers={"Authorization": "Bearer sesame"}).text
    assert 'shopcache_reads_total{model="atlas.City",source="rebuilt"}' in metrics
    assert atlas.shell("import sys; print('shops.cache.admin' in sys.modules)") == "False"


@having("rows admin")
def test_a_uuid_is_one_id_however_it_is_spelt(atlas):
    assert "--model: atlas.City, atlas.Ticket" in atlas.manage("warm_cache", check=False).stderr
    spellings = TICKET, TICKET.replace("-", "").upper()
    warmed = atlas.manage("warm_cache", "--model", "atlas.Ticket", *spellings)
    assert warmed.stdout == "Warmed 1 ticket.\n"
    assert atlas.get("/ticket/", params={"id": TICKET}).json() == {"source": "redis"}
    assert TICKET in text_of(atlas.get(PAGE))


@having("rows admin")
def test_the_page_leads_to_each_row_whose_buttons_work_under_atomic_requests(atlas):
    for name in NAMES:
        source(atlas, name)
    links = re.findall(r'href="(/admin/atlas/city/[^"]+/change/)"', atlas.get(PAGE).text)
    assert len(links) == len(NAMES)
    for link in links:
        (button,) = re.findall(r'action="([^"]+/cache/)"', atlas.get(html.unescape(link)).text)
        page = text_of(atlas.post(html.unescape(button), do="invalidate"))
        assert re.search("Invalidated 1 city.*Cache Not cached", page)
    assert re.search("Warmed 1 city.*Cache Fresh", text_of(atlas.post(button, do="warm")))
    page = text_of(atlas.post("/admin/atlas/city/", action="warm_cache", _selected_action=NAMES))
    assert "Warmed 5 cities." in page
    assert page.count("Fresh") == len(NAMES)


@having("admin")
def test_with_no_model_cache_the_page_gives_each_ones_hit_rate_or_cause_and_cure(atlas):
    assert "atlas.views.city_count view – 0 " in text_of(atlas.get(PAGE))
    for _ in range(4):
        atlas.get("/cities/")
        atlas.get("/cities/count/")
    atlas.get("/tickets/")
    assert PAGE in atlas.get("/admin/").text
    page = text_of(atlas.get(PAGE))
    assert "atlas.views.city_count view 75.0% 4 " in page
    assert re.search(r"atlas.views.city_names function [1-9][\d.]+% ", page)
    assert re.search(
        r"atlas.views.ticket_count function 0.0% 1 Bypassed 1 Not cached. It reads atlas_ticket, "
        r'which is not watched. Add "atlas.Ticket" to SHOP_CACHE\["WATCH"\]',
        html.unescape(page),
    )


@having("admin")
def test_with_no_model_cache_a_watched_row_or_everything_can_be_invalidated(atlas):
    def mark():
        return atlas.get("/cities/").json()["mark"]

    first = mark()
    assert mark() == first
    assert atlas.manage("invalidate", "Leith").stdout == "Invalidated 1 city.\n"
    second = mark()
    assert "Invalidate everything" in atlas.get(PAGE).text
    atlas.post(PAGE, do="invalidate", database="default")
    assert len({first, second, mark()}) == 3


@having("admin")
@pytest.mark.parametrize(("command", "status"), [("warm_cache", 1), ("check_cache", 2)])
def test_with_no_model_cache_the_commands_for_rows_say_so(atlas, command, status):
    result = atlas.manage(command, check=False)
    assert result.returncode == status
    assert "declares a ModelCache" in result.stderr
