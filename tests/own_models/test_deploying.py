from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.own_models.project import Served
from tests.servers import HOST

SERVERS = {
    "gunicorn --preload": f"gunicorn preloaded --preload -w2 --threads=2 -b{HOST}:{{port}}",
    "asgi": "granian config.asgi:application --interface=asginl --workers=2 --port={port}",
}
# The parent has threads, connections and a remembered entry when it forks.
PRELOADED = """
from config.wsgi import application
from library.caches import book_cache
book_cache.get(1)
"""


@pytest.mark.parametrize("server", SERVERS)
def test_every_worker_sees_each_write(project, server):
    project.migrate_and_add_a_book()
    (project.directory / "preloaded.py").write_text(PRELOADED)
    project.configure(
        """
        from rest_framework.permissions import IsAuthenticatedOrReadOnly
        IsAuthenticatedOrReadOnly.has_permission = lambda *_: True
        SHOP_CACHE = {"REDIS_TIMEOUT_S": 5}
        """
    )
    with Served(project, *SERVERS[server].split()) as site, ThreadPoolExecutor(8) as pool:
        for title in ("Persuasion", "Sanditon", "Lady Susan"):
            assert site.request("/books/1/", "PATCH", data={"title": title}).status == 200
            responses = list(pool.map(site.request, ["/books/1/"] * 16))
            assert {each.json()["title"] for each in responses} == {title}
            assert any("memory" in each.headers["Cache-Status"] for each in responses)
            assert site.request("/titles/?id=1").json() == {"titles": [title]}
        assert "Traceback" not in site.output


def test_lending_under_the_mutex_shows_at_once(project):
    project.migrate_and_add_a_book()
    output = project.shell(
        """
        from library.caches import book_cache
        from library.services import lend
        print(book_cache.get(1).data["copies"], lend(1), lend(1), book_cache.get(1).data["copies"])
        """
    )
    assert output == "1 True False 0\n"
