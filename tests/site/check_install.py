"""Installs the committed project into new environments. Run it with `make test-install`."""

import subprocess
import sys
from contextlib import closing

import pytest

from tests.servers import ROOT, Site
from tests.site.helpers import assert_admin_is_styled, assert_caches_and_invalidates

pytestmark = [pytest.mark.own_servers, pytest.mark.timeout(900)]


def run(*command):
    subprocess.run(command, check=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    run(sys.executable, "-m", "venv", directory / "venv")
    pip = [directory / "venv/bin/pip", "--quiet"]
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", directory, source)
        (source,) = directory.glob("*.whl")
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "requirements.txt", source)
    return directory / "venv"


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
    listing = ["git", "-C", ROOT, "ls-tree", "-r", "--name-only", "HEAD", "shops", "shopsite"]
    files = subprocess.check_output(listing, text=True).split()
    assert files
    assert [name for name in files if not (site_packages / name).exists()] == []


def test_without_redis_it_says_in_one_line_how_to_get_one(installed):
    with closing(Site(program=[installed / "bin/shopsite"], PATH=installed / "bin")) as site:
        result = site.manage("serve", "--demo", f"--port={site.port}", check=False, timeout=60)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "brew install redis" in line
