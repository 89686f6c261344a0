"""One seeded database, and for each contender a copy of it, a Redis and a server."""

import sqlite3
import time
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count

from benchmarks import client
from benchmarks.names import NO_CACHE, OURS, PASSWORD
from benchmarks.plan import SQLITE
from benchmarks.process import Process
from tests.servers import PostgresServer, RedisServer, Site

WORKERS = 2


class Contender(ExitStack):
    """Its server and its process start when they are first used."""

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.redis = self.enter_context(RedisServer())
        self.database_url = None

    def new_site(self, **variables):
        usual = {
            "DJANGO_SETTINGS_MODULE": "benchmarks.site.settings",
            "BENCH_CONTENDER": self.name,
            "DATABASE_URL": self.database_url,
            "REDIS_URL": self.redis.url,
            "SECRET_KEY": PASSWORD,
        }
        site = Site(f"--workers={WORKERS}", **usual | variables)
        self.callback(site.close)
        return site

    def new_process(self, **variables):
        return self.enter_context(Process(self.new_site(**variables).env))

    def started_site(self, **variables):
        site = self.new_site(**variables).start()
        client.play(site, [client.shop(1)] * 200)  # Every thread makes its connections.
        return site

    @cached_property
    def site(self):
        return self.started_site()

    @cached_property
    def job(self):
        return self.new_process()

    def says(self, source):
        """What an answer from this source holds. A peer does not say."""
        return f"detail={source}".encode() if self.name == OURS else b""

    def empty_cache(self):
        with self.redis.client() as redis:
            redis.flushall()
        time.sleep(0.02)  # Past the lease, so that process memory follows.


class Lab(ExitStack):
    def __init__(self, database, options):
        super().__init__()
        self.database, self.shops, self.options = database, options.shops, options
        self.turns = 1
        self._contenders, self._numbers = {}, count()

    @cached_property
    def postgres(self):
        return self.enter_context(PostgresServer("-cfsync=on", "-cmax_connections=600"))

    @cached_property
    def _seed(self):
        seed = self.enter_context(Contender(NO_CACHE))
        if self.database == SQLITE:
            seed.database_url = f"sqlite:///{seed.redis.directory}/db"
        else:
            seed.database_url = self.postgres.create_database("seed")
        with seed.new_process() as job:
            job("seed.fill", self.shops)
        return seed

    def _copy_seed(self, folder):
        source = self._seed.redis.directory / "db"
        if self.database == SQLITE:
            with closing(sqlite3.connect(source)) as seed:
                seed.execute("VACUUM INTO ?", [str(folder / "db")])
            return f"sqlite:///{folder}/db"
        name = f"copy{next(self._numbers)}"
        with self.postgres.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE seed STRATEGY file_copy")
        return self.postgres.url_of(name)

    def __getitem__(self, name):
        if name not in self._contenders:
            self._seed  # noqa: B018  Started first, so that the database stops last.
            contender = self.enter_context(Contender(name))
            contender.database_url = self._copy_seed(contender.redis.directory)
            if name == OURS:
                contender.job("seed.migrate")  # Adds the change table and the triggers.
            self._contenders[name] = contender
        return self._contenders[name]

    def scaled(self, number):
        """A number of requests or rows, cut down in a quick run."""
        return max(1, number // 10) if self.options.quick else number

    def in_turns(self, names, measure):
        """Each turn's `measure(name)`, by name. A different one opens each round."""
        results = {name: [] for name in names}
        for turn in range(self.turns):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                results[name].append(measure(name))
        return results
