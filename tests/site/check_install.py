"""Installs the committed project into new environments. Run it with `make test-install`."""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from tests.operating.project import NAMES, Atlas
from tests.operating.support import PAGE, text_of
from tests.servers import ROOT, PostgresServer, Site, wait_until
from tests.site.helpers import assert_admin_is_styled, assert_caches_and_invalidates

pytestmark = [pytest.mark.own_servers, pytest.mark.timeout(900)]


SITE = f"git+{ROOT.as_uri()}"
HELPER = f"{SITE}#subdirectory=packaging/shops-cache"
PINNED = "--constraint", ROOT / "requirements.txt"


def run(*command):
    return subprocess.check_output(command, text=True)


def pip(venv, *args):
    return run(sys.executable, "-m", "pip", "--python", venv, *args)


def install(directory, source, *more, as_wheel):
    """Returns a new virtual environment that has these and what they need, and nothing else."""
    run(sys.executable, "-m", "venv", "--without-pip", venv := directory / "venv")
    if as_wheel:
        pip(venv, "wheel", "--no-deps", "--wheel-dir", directory, source)
        (source,) = directory.glob("*.whl")
    pip(venv, "install", "--no-compile", source, *more)
    return venv


def committed(*folders):
    return run("git", "-C", ROOT, "ls-tree", "-r", "--name-only", "HEAD", *folders).split()


@pytest.fixture(  # The groups keep each installation to one worker.
    scope="module",
    params=[pytest.param(way, marks=pytest.mark.xdist_group(way)) for way in ("wheel", "git")],
)
def installed(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    return install(directory, SITE, *PINNED, as_wheel=request.param == "wheel")


def test_the_demo_runs_outside_the_checkout_and_keeps_its_data_at_home(installed, tmp_path):
    home = {"SHOPSITE_DATA_DIR": "", "HOME": tmp_path, "XDG_DATA_HOME": ""}
    with Site("--demo", program=[installed / "bin/shopsite"], **home) as site:
        assert_caches_and_invalidates(site)
        assert_admin_is_styled(site)
        assert site.request("/api/offers/1/").status == 200
        assert site.request("/api/docs/").status == 200
        for command in ("warm_cache", "check_cache", "invalidate --all", "loaddata shops"):
            site.manage(*command.split())
    assert list(tmp_path.rglob("db.sqlite3"))
    assert not list(installed.rglob("db.sqlite3"))


def test_every_committed_file_of_the_packages_is_installed(installed):
    (site_packages,) = installed.glob("lib/*/site-packages")
    files = committed("shops", "shopsite")
    assert files
    assert [name for name in files if not (site_packages / name).exists()] == []


def test_without_redis_it_says_in_one_line_how_to_get_one(installed):
    with closing(Site(program=[installed / "bin/shopsite"], PATH=installed / "bin")) as site:
        result = site.manage("serve", "--demo", f"--port={site.port}", check=False, timeout=60)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "brew install redis" in line


def test_the_helper_installs_alone_from_git_and_caches_without_drf(tmp_path, redis_server):
    venv = install(tmp_path, HELPER, *PINNED, as_wheel=False)
    brought = set(re.findall("^(.*?)==", pip(venv, "list", "--format=freeze").lower(), re.M))
    assert brought == {
        *("shops-cache", "django", "asgiref", "sqlparse", "django-redis", "redis"),
        *("prometheus_client", "sqlglot", "tqdm", "typing_extensions"),
    }
    (site_packages,) = venv.glob("lib/*/site-packages")
    files = [path for path in site_packages.glob("shops*/**/*") if path.is_file()]
    names = {str(path.relative_to(site_packages)) for path in files}
    assert {name for name in names if ".dist-info/" not in name} == set(committed("shops/cache"))

    database = f"sqlite:///{tmp_path}/db.sqlite3"
    with Atlas("admin", database, redis_server.url, venv / "bin/python") as atlas:
        assert_function_and_view_are_cached_until_a_write(atlas)
        assert "atlas.views.city_names function" in text_of(atlas.get(PAGE))


def test_the_helpers_wheel_works_beside_celery_psycopg2_and_an_old_drf(tmp_path, redis_server):
    beside = "celery[redis]==5.5.*", "psycopg2-binary", "djangorestframework==3.15.*"
    venv = install(tmp_path, HELPER, *beside, "django==5.2.*", as_wheel=True)
    with (
        PostgresServer() as postgres,
        Atlas("rows admin", postgres.url, redis_server.url, venv / "bin/python") as atlas,
    ):
        assert_function_and_view_are_cached_until_a_write(atlas)
        assert atlas.manage("warm_cache", "--model=atlas.City").stdout == "Warmed 6 cities.\n"
        assert atlas.get("/city/?id=Leith").json() == {"source": "redis"}
        atlas.get("/cities/")
        with postgres.connect() as outsider:
            outsider.execute("DELETE FROM atlas_city WHERE name = 'Leith'")
        wait_until(lambda: "Leith" not in atlas.get("/cities/").json()["names"])
        assert "Checked 5 cities: 0 wrong." in atlas.manage("check_cache").stdout
        assert "The cache is working" in text_of(atlas.get(PAGE))


def assert_function_and_view_are_cached_until_a_write(atlas):
    first = atlas.get("/cities/").json()
    assert atlas.get("/cities/").json() == first
    statuses = [atlas.get("/cities/count/").headers["Cache-Status"] for _ in range(2)]
    assert ["; hit" in status for status in statuses] == [False, True]
    atlas.shell("City.objects.create(name='York')")
    assert atlas.get("/cities/").json()["names"] == sorted([*NAMES, "York"])
    assert atlas.get("/cities/count/").json() == {"count": 6}
