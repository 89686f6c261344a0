"""How long a cached read takes beside each kind of crowd: `python -m benchmarks.crowds`."""

import argparse
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import client, wrk
from tests.servers import PostgresServer, RedisServer, wait_until
from tests.site.helpers import SHOP, demo_site, is_cached, stalled_uploads

CROWD = 200
MOST_TIMES_SLOWER, MOST_MS = 3, 100
SEED = f"""
from django.contrib.auth.models import User
from rest_framework.authtoken.models import Token
from shops.models import Offer, Shop

users = User.objects.bulk_create(User(username=f"buyer {{n}}") for n in range({CROWD}))
Token.objects.bulk_create(Token(key=n, user=user) for n, user in enumerate(users, start=1))
Offer.objects.update(stock=1_000_000, limit_per_buyer=None)
category = Shop.objects.first().category
shops = [Shop(name=f"Shop {{n}}", category=category) for n in range(20_000)]
Shop.objects.bulk_create(shops, batch_size=2000)
"""
READ = client.request(SHOP, b"The Copper Kettle")
ORDER = client.request("/api/offers/1/orders/", method="POST", user="BUYER", body={"quantity": 1})
# No index serves a word this short, and no two are the same URL, so none is a hit.
SEARCH = client.request("/api/shops/?search=qz+COUNTER")


def time_reads(site, seconds):
    """The answers to a cached read, sent one at a time with a pause between."""
    reads, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        reads += client.play(site, [READ], connections=1)
        time.sleep(0.01)
    return reads


def beside(site, request, seconds):
    """The reads, and what the crowd got."""
    script = Path(__file__).with_suffix(".lua")
    options = ["-t1", f"-c{CROWD}", f"-d{seconds + 1}s", "--timeout=30s", f"-s{script}"]
    command = [wrk.program(), *options, site.url, "--", request.data]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as crowd:
        time.sleep(0.5)
        reads = time_reads(site, seconds)
        answers, refused = map(int, crowd.communicate()[0].splitlines()[-1].split())
    return reads, f"{answers:,} answers, {refused:,} refused"


@contextmanager
def offer_locked(postgres):
    with postgres.connect() as holder, holder.transaction():
        holder.execute("SELECT FROM shops_offer WHERE id = 1 FOR UPDATE")
        yield


def median_ms(reads):
    return median(each.ms for each in reads)


def slowest_ms(reads):
    return max(each.ms for each in reads)


def show(name, reads, crowd, target="", is_met=True):
    hits = sum(b"; hit" in each.data for each in reads)
    figures = f"{hits} of {len(reads)} | {median_ms(reads):.2f} | {slowest_ms(reads):.1f}"
    print(f"| {name} | {figures} | {target}{'' if is_met else ': MISSED'} | {crowd} |", flush=True)


def show_bounded(name, reads, crowd):
    show(name, reads, crowd, f"every read < {MOST_MS} ms", slowest_ms(reads) < MOST_MS)


def run(site, postgres, seconds):
    print("| A cached read beside | Hits | Median, ms | Slowest, ms | Target | The crowd |")
    print("|---|---|---|---|---|---|")
    show("nobody", time_reads(site, 1), "")
    readers, crowd = beside(site, READ, seconds)
    show(f"{CROWD} readers", readers, crowd)
    buyers, crowd = beside(site, ORDER, seconds)
    ratio = median_ms(buyers) / median_ms(readers)
    target = f"median ≤ {MOST_TIMES_SLOWER}x the readers' ({ratio:.2f}x)"
    show(f"{CROWD} buyers", buyers, crowd, target, ratio <= MOST_TIMES_SLOWER)
    with offer_locked(postgres):
        name = f"{CROWD} buyers of an offer locked for {4 * seconds} s"
        show_bounded(name, *beside(site, ORDER, 4 * seconds))
    with stalled_uploads(site, CROWD):
        show_bounded(f"{CROWD} stalled uploads", time_reads(site, seconds), "")
    show_bounded(f"{CROWD} slow searches", *beside(site, SEARCH, seconds))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crowds", description=__doc__)
    parser.add_argument("--seconds", type=int, default=5, help="for each crowd (default: 5)")
    seconds = max(1, parser.parse_args().seconds)
    with (
        RedisServer() as redis,
        PostgresServer("-cfsync=on") as postgres,
        demo_site("--workers=2", DATABASE_URL=postgres.url, REDIS_URL=redis.url) as site,
    ):
        site.manage("shell", "-c", SEED)
        wait_until(lambda: is_cached(site))
        client.play(site, [READ] * 500)  # Each worker makes its connections.
        run(site, postgres, seconds)


if __name__ == "__main__":
    main()
