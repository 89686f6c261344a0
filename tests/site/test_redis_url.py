"""Each form of REDIS_URL, on a real server of that kind."""

import re
import subprocess
from urllib.parse import quote, urlencode

import pytest

from tests.servers import RedisServer, find_program, wait_until
from tests.site.helpers import (
    MANUAL,
    SHOP,
    assert_caches_and_invalidates,
    at_once,
    demo_site,
    documented,
    is_cached,
    log_in,
    order,
)
from tests.topologies import Certificate, Cluster, SecureRedis, Sentinels

pytestmark = pytest.mark.own_servers

PASSWORD = "p@ss, wörd/#?"
ACL_COMMAND = documented("ACL SETUSER")
RULES = ACL_COMMAND.partition(">PASSWORD")[2].split()
CLUSTER_RULES, SENTINEL_RULES = map(str.split, re.findall(r"`(\+[^`]+)`", MANUAL))


def use_every_feature(site):
    assert_caches_and_invalidates(site)
    assert site.request("/api/shops/987654/").status == 404
    assert site.request("/api/shops/?ids=3,4,5").status == 200
    assert {response.status for response in at_once(8, lambda: order(site))} <= {201, 409}
    for command in (
        "invalidate --all",
        "invalidate 1",
        "warm_cache",
        "check_cache",
        "check --database default --fail-level WARNING",
    ):
        site.manage(*command.split())
    fetch = log_in(site)
    for page in ("shops/shop/", "shops/shop/1/change/", "shopcache/overview/"):
        fetch(f"/admin/{page}")
    assert site.request("/healthz").json()["status"] == "ok"
    assert "WARNING" not in site.output


def add_user(server, *rules):
    with server.client() as client:
        client.execute_command("ACL", "SETUSER", "shopsite", "on", f">{PASSWORD}", *rules)


def refused_commands(*servers):
    refused = {entry["object"] for server in servers for entry in server.client().acl_log()}
    return {command for command in refused if not command.startswith("client")}


def as_user(url):
    return re.sub(r"//(.*@)?", f"//shopsite:{quote(PASSWORD, safe='')}@", url, count=1)


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_the_documented_acl_pasted_into_redis_cli_allows_all_that_the_site_needs(program):
    with RedisServer(program=program) as redis:
        cli = [find_program("redis-cli"), "-u", redis.url]
        pasted = subprocess.run(cli, input=ACL_COMMAND, capture_output=True, text=True)
        assert pasted.stdout == "OK\n"
        add_user(redis)  # Only adds our password.
        with demo_site(REDIS_URL=as_user(redis.url.replace("/0", "/2"))) as site:
            use_every_feature(site)
        assert not refused_commands(redis)
        assert list(redis.client().info("keyspace")) == ["db2"]


def test_tls_trusts_only_the_certificate_that_it_is_given(tmp_path):
    with SecureRedis(certificate=Certificate(tmp_path)) as redis:
        with demo_site(REDIS_URL=redis.url) as site:
            assert_caches_and_invalidates(site)
        with demo_site(REDIS_URL=redis.url.partition("?")[0]) as site:
            assert site.request(SHOP).status == 200
            assert not is_cached(site)
            assert "CERTIFICATE_VERIFY_FAILED" in site.output
            assert redis.password not in site.output


def test_sentinel_works_over_tls_with_acl_users_and_one_sentinel_down():
    with Sentinels(secure=True) as redis:
        for node in redis.nodes:
            add_user(node, *RULES)
        for sentinel in redis.sentinels:
            add_user(sentinel, *SENTINEL_RULES)
        redis.sentinels[0].kill()
        login = urlencode({"sentinel_username": "shopsite", "sentinel_password": PASSWORD})
        with demo_site(REDIS_URL=f"{as_user(redis.url)}&{login}") as site:
            use_every_feature(site)
        assert not refused_commands(*redis.nodes, *redis.sentinels[1:])


def test_a_cluster_works_over_tls_with_an_acl_user_and_holds_our_keys_on_one_shard():
    with Cluster(replicas=False, secure=True) as redis:
        for node in redis.nodes:
            add_user(node, *RULES, *CLUSTER_RULES)
        with demo_site(REDIS_URL=as_user(redis.url)) as site:
            use_every_feature(site)
        assert not refused_commands(*redis.nodes)
        assert sum(bool(node.client().dbsize()) for node in redis.nodes) == 1


def test_a_site_that_starts_before_its_cluster_serves_and_then_caches():
    with Cluster(replicas=False) as redis:
        for node in redis.nodes:
            node.kill()
        with demo_site(REDIS_URL=redis.url) as site:
            assert site.request(SHOP).status == 200
            for node in redis.nodes:
                node.start()
            wait_until(lambda: is_cached(site))
