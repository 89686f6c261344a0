import signal

import pytest

from tests.servers import RedisServer, Site, free_port, is_alive, wait_until
from tests.site.helpers import (
    SHOP,
    assert_admin_is_styled,
    assert_caches_and_invalidates,
    demo_site,
    log_in,
    rename_shop,
)

pytestmark = pytest.mark.own_servers


@pytest.fixture(scope="module")
def site():
    with demo_site() as site:
        yield site


def test_the_demo_serves_a_cached_shop_that_its_printed_token_can_change(site):
    assert_caches_and_invalidates(site)
    assert f"{site.url}{SHOP}" in site.output
    wait_until(lambda: f"Ready at {site.url}/" in site.output)


def test_the_printed_password_opens_a_styled_admin(site):
    assert_admin_is_styled(site)


def test_the_front_page_leads_to_the_shops(site):
    assert site.request(site.request("/").json()["shop-list"].removeprefix(site.url)).json()[
        "results"
    ]


def test_the_api_keeps_the_security_headers_and_the_host_check(site):
    headers = site.request(SHOP).headers
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["X-Frame-Options"] == "DENY"
    assert site.request(SHOP, headers={"Host": "elsewhere.example"}).status == 400
    assert "elsewhere.example" in site.output
    assert "Traceback" not in site.output


def test_the_api_sets_no_cookie_and_the_admin_still_checks_for_forgery(site):
    for path in (SHOP, "/api/shops/", "/api/docs/"):
        page = site.request(path, headers={"Accept": "text/html"})
        assert (page.status, page.headers["Set-Cookie"]) == (200, None)
    assert site.request("/admin/login/", "POST").status == 403


def test_a_teams_own_middleware_runs_on_the_api(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from shopsite.settings import *\n"
        "MIDDLEWARE += ['django.middleware.locale.LocaleMiddleware']\n"
    )
    with demo_site(DJANGO_SETTINGS_MODULE="mine", PYTHONPATH=tmp_path) as site:
        assert site.request(SHOP).headers["Content-Language"] == "en"


@pytest.mark.parametrize("header", ["Accept", "Content-Type"])
def test_a_media_type_with_an_unknown_encoding_in_a_parameter_is_no_error(site, header):
    odd = {header: "application/json; a*=unknown''%41"}
    assert site.request("/api/shops/1/", headers=odd).status == 200


def test_head_gives_the_length_that_get_would_have(site):
    head = site.request(SHOP, "HEAD")
    assert (head.status, head.headers["Content-Length"]) == (200, str(len(site.request(SHOP).body)))


def test_a_404_is_not_logged(site):
    for path in ("/nowhere", "/api/shops/987654/"):
        assert site.request(path).status == 404
        assert path not in site.output


def test_other_commands_find_the_private_redis(site):
    site.manage("warm_cache", 2)
    assert "hit" in site.request("/api/shops/2/").headers["Cache-Status"]


def test_a_port_that_another_copy_holds_is_refused(site):
    result = site.manage("serve", "--port", site.port, check=False, timeout=60)
    assert result.returncode == 1
    assert f"port {site.port}: Address already in use" in result.stderr


@pytest.mark.parametrize("argument", ["--port=0", "--port=70000", "--port=web", "--workers=0"])
def test_a_bad_argument_is_named(site, argument):
    result = site.manage("serve", argument, check=False, timeout=60)
    assert result.returncode != 0
    assert argument.partition("=")[0] in result.stderr.splitlines()[-1]


def test_a_second_demo_changes_nothing():
    with demo_site() as site:
        rename_shop(site, "Renamed")
        site.restart()
        assert site.request(SHOP).json()["name"] == "Renamed"
        assert site.output.count("Password:") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_all_that_was_started(number):
    with demo_site("--workers=2") as site:
        started = site.processes()
        assert "redis-server" in [process.name() for process in started]
        site.process.send_signal(number)
        assert site.process.wait(30) == 0
        wait_until(lambda: not any(map(is_alive, started)))
        assert "Traceback" not in site.output


def test_what_a_killed_server_left_behind_does_not_outlast_the_next_start():
    with demo_site() as site:
        started = site.processes()
        site.process.kill()
        wait_until(lambda: not site.is_ready())
        site.start()
        wait_until(lambda: not any(map(is_alive, started)))
        assert_caches_and_invalidates(site)


def test_logging_in_does_not_need_redis():
    with RedisServer() as redis, demo_site(REDIS_URL=redis.url) as site:
        redis.kill()
        assert "Log out" in log_in(site)("/admin/")


def test_another_settings_module_is_served_and_its_errors_reach_the_console(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from shopsite.settings import *\nROOT_URLCONF = 'my_urls'\n",
    )
    (tmp_path / "my_urls.py").write_text(
        "from django.urls import path\nurlpatterns = [path('fault', lambda request: 1 / 0)]\n"
    )
    with Site("--workers=1", DJANGO_SETTINGS_MODULE="mine", PYTHONPATH=tmp_path) as site:
        response = site.request("/fault")
        assert response.status == 500
        assert b"ZeroDivisionError" not in response.body
        assert "ZeroDivisionError" in site.output
        assert "unapplied migration" in site.output


def test_the_server_starts_while_the_database_is_down(redis_server):
    url = f"postgresql://postgres@127.0.0.1:{free_port()}/shops"
    with Site("--workers=1", DATABASE_URL=url, REDIS_URL=redis_server.url) as site:
        assert site.request(SHOP).status == 503
        assert "Starting without the database" in site.output
