"""The site, served over HTTP, beside a soak that reads and writes through every fault."""

import os
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from time import monotonic, sleep

from shops.cache.changes.catalog import CHANGE_TABLE
from tests.servers import MANAGE, Proxy, Site, wait_until
from tests.soak.checker import P4_S
from tests.soak.faults import Rig
from tests.soak.soak import SECRET_KEY

SHOP_IDS = range(1000, 1100)  # Clear of the soak's. Each is first named "old".


@contextmanager
def open_stage(database):
    with ExitStack() as stack:
        rig = stack.enter_context(Rig(database, processes=2, rest_s=0.2, started=False))
        stage = Stage(rig, stack.enter_context(Proxy(rig.redis)))
        stage.token = stage.run("prepare")
        stage.site = stack.enter_context(stage.new_site())
        rig.soak.start()  # Last, or it would slow the others' start.
        yield stage


class Stage:
    def __init__(self, rig, link):
        self.rig, self.soak, self.redis, self.postgres = rig, rig.soak, rig.redis, rig.postgres
        self.link = link  # The site's, to Redis.
        self._unused_ids = iter(SHOP_IDS)

    def new_site(self, **options):
        urls = {"DATABASE_URL": self.soak.database_url, "REDIS_URL": self.link.url}
        return Site("--workers=1", SECRET_KEY=SECRET_KEY, **urls, **options)

    def start(self, actor, *args, redis_url=None):
        """Call a function of actors.py in a process of its own."""
        code = f"from tests.faults import actors; print(actors.{actor}(*{args!r}))"
        return subprocess.Popen(
            [*MANAGE, "shell", "--no-imports", "-c", code],
            env=self.soak.environment(redis_url or self.redis.url),
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, actor, *args, **options):
        process = self.start(actor, *args, **options)
        printed = process.communicate()[0].strip()
        assert process.returncode == 0
        return printed

    @contextmanager
    def frozen(self, actor, *args):
        """An actor's process, once it has stopped itself."""
        with self.start(actor, *args) as process:
            try:
                assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
                yield process
            finally:
                process.kill()

    def cold_shop(self):
        return next(self._unused_ids)

    def cached_shop(self):
        pk = self.cold_shop()
        self.wait_for_hit(pk)
        return pk

    def wait_for_hit(self, pk, site=None):
        wait_until(lambda: source(self.get(pk, site)) == "memory")

    def names_until_hit(self, pk):
        responses = []
        wait_until(lambda: responses.append(self.get(pk)) or source(responses[-1]) == "memory")
        return {response.json().get("name") for response in responses}

    def get(self, pk, site=None):
        return (site or self.site).request(f"/api/shops/{pk}/")

    def name(self, pk, site=None):
        response = self.get(pk, site)
        assert response.status == 200, response.body
        return response.json()["name"]

    def name_when_due(self, pk):
        """One read, as P4's time runs out for a write made just now."""
        sleep(P4_S)
        return self.name(pk)

    def patch(self, pk, name="new", site=None):
        path = f"/api/shops/{pk}/"
        return (site or self.site).request(path, "PATCH", data={"name": name}, token=self.token)

    def sql(self, statement):
        """As another service would."""
        path = self.soak.database_url.removeprefix("sqlite:///")
        with closing(
            self.postgres.connect()
            if self.postgres
            else sqlite3.connect(path, timeout=30, isolation_level=None)
        ) as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()

    def rename_outside(self, pk):
        self.sql(f"UPDATE shops_shop SET name = 'new' WHERE id = {pk}")

    @contextmanager
    def column_is_renamed(self, table, column):
        self.sql(f"ALTER TABLE {table} RENAME {column} TO renamed")
        try:
            yield
        finally:
            self.sql(f"ALTER TABLE {table} RENAME renamed TO {column}")

    def wait_for_drain(self, pk):
        changes = f"""SELECT 1 FROM {CHANGE_TABLE} WHERE key_values LIKE '%"{pk}"%'"""
        wait_until(lambda: not self.sql(changes))

    def key(self, pattern):
        with self.redis.client() as client:
            return next(iter(client.keys(f"*:{pattern}")), None)

    def entry_key(self, pk):
        return self.key(f"value:shops.Shop:{pk}:*")

    def watch_log(self):
        """A function that lists what the site has logged since now."""
        start = len(self.site.output)
        return lambda: [
            re.sub(r"^.*? shops\.cache: ([^:]*).*", r"\1", line)
            for line in self.site.output[start:].splitlines()
            if " shops.api.errors: " not in line  # At most one a minute, about other requests.
        ]

    def _site_has_recovered(self):
        hit, log = source(self.get(SHOP_IDS[-1])) == "memory", self.site.output
        return hit and log.count("The database is down") == log.count("The database is back")

    @contextmanager
    def judged(self):
        """Afterwards, caching must resume by itself, and the soak must have seen nothing wrong."""
        since = monotonic()
        yield
        wait_until(self._site_has_recovered)
        mended = monotonic()

        def every_process_caches():
            sleep(0.1)
            by_process = self.soak.report(mended).reads_by_process
            return all(by_process[index]["memory"] for index in range(len(self.soak.workers)))

        wait_until(every_process_caches)
        report = self.soak.report(since)
        assert not report.violations, report
        assert not report.failures, report


def source(response):
    return response.headers.get("Cache-Status", "").rpartition("detail=")[2]


def seconds(function, *args):
    began = monotonic()
    function(*args)
    return monotonic() - began


def at_once(function, arguments):
    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(function, arguments))


def is_unavailable(response):
    return response.status == 503 and response.headers["Retry-After"].isdecimal()
