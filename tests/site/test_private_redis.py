import stat
from pathlib import Path

import pytest

from shopsite import private_redis
from shopsite.environment import SetupError
from tests.servers import Site, is_alive, wait_until
from tests.site.helpers import SHOP, assert_caches_and_invalidates, demo_site, rename_shop

pytestmark = pytest.mark.own_servers


class DevelopmentSite(Site):
    def command(self):
        return [*self.program, "runserver", str(self.port)]


def redis_of(site):
    return next((p for p in site.processes() if is_alive(p) and p.name() == "redis-server"), None)


@pytest.mark.parametrize("name", ["my data, 100%?#", "long" * 40])
def test_only_this_user_can_reach_it_whatever_the_data_directory(tmp_path, monkeypatch, name):
    monkeypatch.setenv("SHOPSITE_DATA_DIR", str(tmp_path / name))
    with demo_site(SHOPSITE_DATA_DIR=tmp_path / name) as site:
        assert_caches_and_invalidates(site)
        assert redis_of(site).net_connections("inet") == []
        assert stat.S_IMODE(private_redis.socket_path().stat().st_mode) == 0o600
    assert not private_redis.socket_path().exists()


def test_it_is_started_again_when_it_dies():
    with demo_site() as site:
        first = redis_of(site)
        first.kill()
        wait_until(lambda: redis_of(site) not in (None, first))
        assert_caches_and_invalidates(site)


def test_servers_on_one_data_directory_share_it_and_hand_it_over(tmp_path):
    with (
        demo_site(SHOPSITE_DATA_DIR=tmp_path) as first,
        DevelopmentSite(SHOPSITE_DATA_DIR=tmp_path) as second,
    ):
        wait_until(lambda: "hit" in second.request(SHOP).headers["Cache-Status"])
        rename_shop(first, "Shared")
        assert second.request(SHOP).json()["name"] == "Shared"
        assert redis_of(second) is None

        first.stop()
        taken_over = wait_until(lambda: redis_of(second))
        second.stop()
        assert not is_alive(taken_over)


def test_a_redis_that_is_too_old_is_passed_over_with_advice(tmp_path, monkeypatch):
    old = Path(tmp_path, "redis-server")
    old.write_text("#!/bin/sh\necho 'Redis server v=6.2.14 sha=00000000:0'\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    with pytest.raises(SetupError, match=r"Redis 7 or later was not found: run `apt install"):
        private_redis.find_program()
