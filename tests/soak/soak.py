"""Starts the soak's processes, and reports on them."""

import json
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path
from time import monotonic, sleep

from tests.servers import ROOT, Server, environment, manage, wait_until

from .checker import check
from .history import History

MAX_PROCESSES = 24  # Each writer needs a row of its own.
SECRET_KEY = "shared by every process, since it signs the entries"
START = "import django, sys; django.setup(); from tests.soak.worker import main; main(sys.argv[1])"


class Worker(Server):
    def __init__(self, shared_directory, options, env):
        super().__init__(json.dumps([str(shared_directory), *options]))
        self._shared_directory = shared_directory
        self.popen_options = {"cwd": ROOT, "env": env}

    def command(self):
        return [sys.executable, "-c", START, *self.args]

    def is_ready(self):
        return (self._shared_directory / f"ready-{self.process.pid}").exists()


class Soak:
    """Reads and writes go on for as long as the `with` block does.

    `redis_url` may be a list with one URL for each process. The database must hold no shops, and
    is a new SQLite file by default. A reader rests for `rest_s` after every few reads.
    `without` names a safeguard for sabotage.py to take out. Each of `workers` is a Server.
    With `started=False` they wait for `start()`.
    """

    def __init__(
        self,
        redis_url,
        database_url=None,
        *,
        processes=3,
        seed=0,
        rest_s=0.02,
        without="",
        started=True,
    ):
        self._redis_urls = [redis_url] * processes if isinstance(redis_url, str) else redis_url
        self._options = len(self._redis_urls), seed, rest_s, without
        self._database_faults, self._started = [], started
        self.database_url = database_url

    def __enter__(self):
        with ExitStack() as stack:
            self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-")))
            self.database_url = self.database_url or f"sqlite:///{self.directory}/db.sqlite3"
            (self.directory / "history").touch()
            manage("migrate", env=self.environment(self._redis_urls[0]))
            self.workers = [
                Worker(self.directory, [index, *self._options], self.environment(url))
                for index, url in enumerate(self._redis_urls)
            ]
            for worker in self.workers:
                stack.callback(worker.close)
            if self._started:
                self.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exc_info):
        self._stack.close()

    def start(self):
        for worker in self.workers:
            worker.start()

    def run_for(self, seconds):
        sleep(seconds)

    def run_until(self, condition, timeout_s=60):
        """Return the first report, on what happens from now on, that meets the condition."""
        since = monotonic()

        def met():
            sleep(0.25)
            report = self.report(since)
            return condition(report) and report

        return wait_until(met, timeout_s)

    def report(self, since=-inf):
        """Judge all that has been recorded, which is up to half a second behind."""
        for worker in self.workers:
            if worker.process.poll() == 1:
                raise RuntimeError(f"A process of the soak crashed:\n{worker.output}")
        return check(History(self.directory / "history"), self._database_faults, since)

    @contextmanager
    def database_fault(self):
        """Tell the checker that the database is down or hangs, so that P8 overrides P4."""
        span = [monotonic(), inf]
        self._database_faults.append(span)
        try:
            yield
        finally:
            span[1] = monotonic()

    @contextmanager
    def only_outside_writes(self):
        """No writer drains meanwhile, so P4 rests on the readers alone."""
        flag = self.directory / "only-outside"
        flag.touch()
        try:
            yield
        finally:
            flag.unlink()

    def environment(self, redis_url):
        return environment(
            DJANGO_SETTINGS_MODULE="shopsite.settings",
            SHOPSITE_DATA_DIR=self.directory,
            DATABASE_URL=self.database_url,
            REDIS_URL=redis_url,
            SECRET_KEY=SECRET_KEY,
        )
