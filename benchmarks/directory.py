"""The figures in docs/shops.md: importing shops, and finding them.

    python -m benchmarks.directory import|find sqlite|postgresql [--shops N] [--other CHECKOUT]

`--other` names a checkout of another release, whose server is timed on the same database.
"""

import argparse
import csv
import http.client
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlencode

from tests.servers import HOST, MANAGE, PostgresServer, RedisServer, Site

POSTS = 500
ENDINGS = [*"aeiou", "an", "er", "il"]
SYLLABLES = [start + end for start in "bcdfghklmnprstvw" for end in ENDINGS]
RARE_SHOP = {"name": "Joyería Quetzal 面馆", "area": "Faraway"}
QUERIES = {
    "a rare word": {"search": "quetzal"},
    "a rare word of two Chinese characters": {"search": "面馆"},
    "a rare word of two letters": {"search": "tz"},
    "a common word": {"search": "ba"},
    "a rare area": {"area": "faraway"},
    "near, 500 m": {"near": "55,0", "within": 500},
    "near, 5 km": {"near": "55,0"},
    "near, 1,000 km": {"near": "55,0", "within": 1_000_000},
}


def shops(count, seed=1):
    """Invented shops over 2 by 4 degrees. A tenth of the names have an accent."""
    pick = random.Random(seed)

    def word():
        return "".join(pick.choices(SYLLABLES, k=pick.randint(2, 3))).title()

    areas, streets = [word() for _ in range(300)], [word() for _ in range(5000)]
    for number in range(count):
        yield {
            "name": f"{word()} {word() if number % 10 else 'Café'}",
            "area": pick.choice(areas),
            "address": f"{pick.randint(1, 300)} {pick.choice(streets)} Street",
            "latitude": round(pick.uniform(54, 56), 6),
            "longitude": round(pick.uniform(-2, 2), 6),
            "open_hours": "Mo-Sa 09:00-18:00",
            "category": f"category {pick.randrange(50)}",
        } | (RARE_SHOP if number == count // 2 else {})


class Bench(ExitStack):
    def __init__(self, options):
        super().__init__()
        self.options = options
        self.redis = self.enter_context(RedisServer())
        self.postgres = None
        if options.database == "postgresql":
            self.postgres = self.enter_context(PostgresServer("-cfsync=on"))
        self.programs = {"this checkout": MANAGE}
        if options.other:
            self.programs["the other"] = (sys.executable, options.other / "manage.py")

    def site(self, program, database):
        url = f"sqlite:///{self.redis.directory / database}"
        if self.postgres:
            url = self.postgres.url_of(database)
        site = Site("--workers=1", program=program, DATABASE_URL=url, REDIS_URL=self.redis.url)
        self.callback(site.close)
        return site

    def migrated_site(self, program, database):
        if self.postgres:
            self.postgres.create_database(database)
        site = self.site(program, database)
        site.manage("migrate")
        return site


def seconds_each(site, requests, headers):
    """The time of each (method, path, body), over one connection."""
    times = []
    with closing(http.client.HTTPConnection(HOST, site.port)) as link:
        for request in requests:
            began = time.perf_counter()
            link.request(*request, headers)
            response = link.getresponse()
            body = response.read()
            times.append(time.perf_counter() - began)
            if response.status >= 300 or b'"results":[]' in body:
                raise RuntimeError(f"{request} was answered with {response.status}: {body}")
    return times


def time_posts(site):
    site.manage("createsuperuser", "--no-input", "--username=admin", "--email=a@example.com")
    token = site.manage("drf_create_token", "admin").stdout.split("token ")[-1].split()[0]
    headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
    posts = [("POST", "/api/shops/", json.dumps(shop)) for shop in shops(POSTS + 100)]
    times = seconds_each(site.start(), posts, headers)
    site.stop()
    return statistics.mean(times[100:])  # By then every category exists.


def time_import(site, path):
    """The command's seconds, from start to exit, and its peak MB."""
    began = time.perf_counter()
    process = subprocess.Popen([*MANAGE, "import_shops", path, "-v0"], env=site.env)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("The import failed.")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def write_csv(path, count, seed):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["external_id", *next(shops(1))])
        writer.writeheader()
        writer.writerows({"external_id": n} | shop for n, shop in enumerate(shops(count, seed)))


def measure_import(bench):
    count, path = bench.options.shops or 100_000, bench.redis.directory / "shops.csv"
    posting = {
        name: time_posts(bench.migrated_site(program, f"posted{number}"))
        for number, (name, program) in enumerate(bench.programs.items())
    }
    for name, seconds in posting.items():
        print(f"Posting to {name}: {seconds * 1000:.2f} ms a shop")
    small, large = bench.migrated_site(MANAGE, "small"), bench.migrated_site(MANAGE, "large")
    for label, site, rows, seed in [
        ("new", small, count // 10, 1),
        ("new", large, count, 1),
        ("unchanged", large, count, 1),
        ("changed", large, count, 2),
    ]:
        write_csv(path, rows, seed)
        seconds, mb = time_import(site, path)
        ratios = [f"{each * rows / seconds:.0f}x posting to {n}" for n, each in posting.items()]
        print(f"{rows:,} {label} rows: {seconds:.1f} s, {mb:.0f} MB, {', '.join(ratios)}")


def fill(bench, count):
    """With plain SQL, as another program would."""
    columns = (
        "name, area, address, latitude, longitude, open_hours, category_id, "
        "sold, review_count, images, created_at, updated_at"
    )
    rows = (
        (*values, int(category.split()[1]), 0, 0, "[]", "2026-01-01", "2026-01-01")
        for *values, category in map(dict.values, shops(count))
    )
    categories = ", ".join(f"({n}, 'category {n}')" for n in range(50))
    add_categories = f"INSERT INTO shops_category (id, name) VALUES {categories}"
    if bench.postgres:
        with bench.postgres.connect() as connection:
            connection.execute(add_categories)
            with connection.cursor().copy(f"COPY shops_shop ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            connection.execute("VACUUM ANALYZE")
    else:
        with closing(sqlite3.connect(bench.redis.directory / "postgres")) as connection, connection:
            connection.execute("PRAGMA cache_size = -500000")
            connection.execute(add_categories)
            marks = ", ".join("?" * 12)
            connection.executemany(f"INSERT INTO shops_shop ({columns}) VALUES ({marks})", rows)


def measure_finding(bench):
    sites = {name: bench.site(program, "postgres") for name, program in bench.programs.items()}
    ours = sites["this checkout"]
    ours.manage("migrate", "shops", "0001")
    fill(bench, bench.options.shops or 1_000_000)
    for name, site in reversed(sites.items()):  # The other first, before the upgrade.
        began = time.perf_counter()
        site.manage("migrate")
        print(f"{name}: migrating takes {time.perf_counter() - began:.0f} s")
        site.start()
        for label, query in QUERIES.items():
            if site is ours or "near" not in query:
                # No two URLs are the same, so that no cache can answer.
                paths = [f"/api/shops/?{urlencode(query)}&page_size={n}" for n in range(46, 55)]
                times = seconds_each(site, [("GET", path, None) for path in paths], {})
                print(f"{name}: {label}: {statistics.median(times) * 1000:.1f} ms")
        site.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["import", "find"])
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--shops", type=int)
    parser.add_argument("--other", type=lambda path: Path(path).resolve(), metavar="CHECKOUT")
    options = parser.parse_args()
    with Bench(options) as bench:
        {"import": measure_import, "find": measure_finding}[options.what](bench)


if __name__ == "__main__":
    main()
