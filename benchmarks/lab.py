"""One seeded database, and for each contender a copy of it, a Redis and a server."""

import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count

from benchmarks import client
from benchmarks.names import METRICS_TOKEN, NO_CACHE, OURS, WrongAnswer
from benchmarks.peak import Peak, resident_mb
from benchmarks.process import Process
from tests.servers import MANAGE, PostgresServer, RedisServer, Site

SQLITE, POSTGRESQL = "SQLite", "PostgreSQL"
WORKERS = 2


class Contender(ExitStack):
    """Its server and its process start when they are first used."""

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.redis = self.enter_context(RedisServer())
        self.tally = self.redis.directory / "tally"
        self.database_url = None

    def new_site(self, **variables):
        usual = {
            "DJANGO_SETTINGS_MODULE": "benchmarks.site.settings",
            "BENCH_CONTENDER": self.name,
            "BENCH_TALLY": self.tally,
            "DATABASE_URL": self.database_url,
            "REDIS_URL": self.redis.url,
            "METRICS_TOKEN": METRICS_TOKEN,
            "SECRET_KEY": "for throwaway servers on loopback",
        }
        site = Site(f"--workers={WORKERS}", **usual | variables)
        self.callback(site.close)
        return site

    def new_process(self, **variables):
        return self.enter_context(Process(self.new_site(**variables).env))

    @cached_property
    def site(self):
        site = self.new_site().start()
        client.play(site, [client.shop(1)] * 200)  # Every thread makes its connections.
        return site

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

    def redis_info(self, field):
        with self.redis.client() as redis:
            return redis.info()[field]

    def restart_site(self):
        if "site" in vars(self):
            vars(self).pop("site").close()
        return self.site

    def server_cpu_s(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.site.processes())

    def worker_mb(self):
        """The largest of the server's processes."""
        return max(resident_mb(process.pid) for process in self.site.processes())

    def command(self, *args):
        """Run a management command. Return its seconds and its peak MB."""
        begun, env = time.monotonic(), self.new_site().env
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen([*MANAGE, *args], env=env, **output)
        with process, Peak(lambda: resident_mb(process.pid)) as peak:
            said, _ = process.communicate()
        if process.returncode:
            raise WrongAnswer(f"{args} failed:\n{said}")
        return time.monotonic() - begun, peak.most

    def queries(self):
        """Loads and drain queries since the last call, over all of its processes."""
        letters = self.tally.read_text()
        self.tally.write_text("")
        return letters.count("L"), letters.count("D")


class Lab(ExitStack):
    def __init__(self, database, shops, options):
        super().__init__()
        self.database, self.shops, self.options = database, shops, options
        self.label = f"{database}, {shops:,}"
        self._contenders, self._numbers = {}, count()

    @cached_property
    def postgres(self):
        return self.enter_context(PostgresServer("-cfsync=on", "-cmax_connections=400"))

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

    @property
    def many_rounds(self):
        """For a figure that lies nearer its target than a few turns can tell."""
        return self.options.rounds * (1 if self.options.quick else 3)

    def in_turns(self, names, measure, rounds=None):
        """Each contender's results from `measure(contender)`. A different one opens each round."""
        results = {name: [] for name in names}
        for turn in range(rounds or self.options.rounds):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                results[name].append(measure(self[name]))
        return results

    def one_at_a_time(self, names, requests, rounds=None):
        """Each turn's median ms for `requests(contender)`, sent over one connection."""
        return self.in_turns(
            names, lambda each: client.median_ms(each.site, requests(each)), rounds
        )

    def side_by_side(self, names, measure):
        """For what is mostly waiting, and so needs no turns."""
        with ThreadPoolExecutor(len(names)) as threads:
            results = threads.map(measure, [self[name] for name in names])
            return dict(zip(names, results, strict=True))
