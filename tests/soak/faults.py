"""The faults that strike a soak. Each is a context manager that ends with the fault mended."""

import random
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from time import monotonic

from tests.servers import HOST, PostgresServer, Proxy, RedisServer, free_port

from .soak import Soak


class Rig:
    """A soak on servers of its own, whose first process reaches Redis by a link that can fail."""

    def __init__(self, database="sqlite", *, processes=3, seed=0, **options):
        self._database, self._processes, self._options = database, processes, options
        self._seed, self.chance = seed, random.Random(seed)

    def __enter__(self):
        with ExitStack() as stack:
            self.redis = stack.enter_context(RedisServer())
            self.link = stack.enter_context(Proxy(self.redis))
            on_postgres = self._database == "postgresql"
            self.postgres = stack.enter_context(PostgresServer()) if on_postgres else None
            redis_urls = [self.link.url] + [self.redis.url] * (self._processes - 1)
            urls = redis_urls, self.postgres and self.postgres.url
            self.soak = stack.enter_context(Soak(*urls, seed=self._seed, **self._options))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exc_info):
        self._stack.close()

    def strike_for(self, seconds, announce=lambda _: None):
        """Every fault in turn, in a seeded order and for seeded lengths."""
        faults = [*REDIS_FAULTS, *PROCESS_FAULTS]
        faults += POSTGRESQL_FAULTS if self.postgres else [sqlite_is_locked]
        end, waiting = monotonic() + seconds, []
        while monotonic() < end:
            waiting = waiting or self.chance.sample(faults, len(faults))
            fault, length_s = waiting.pop(), self.chance.choice([0.1, 0.5, 1.5, 3.5])
            quiet = self.chance.random() < 0.3
            announce(f"{fault.__name__} for {length_s} s{', only outside writes' * quiet}")
            with ExitStack() as stack:
                if quiet:
                    stack.enter_context(self.soak.only_outside_writes())
                with fault(self):
                    self.soak.run_for(length_s)
                self.soak.run_for(self.chance.uniform(1, 4))


@contextmanager
def between(strike, mend):
    strike()
    try:
        yield
    finally:
        mend()


def frozen(server):
    return between(server.freeze, server.thaw)


def killed(server):
    return between(server.kill, server.start)


def reconfigured(rig, command, undo):
    return between(lambda: _command(rig, *command.split()), lambda: _command(rig, *undo.split()))


def redis_hangs(rig):
    return frozen(rig.redis)


def redis_restarts_empty(rig):
    (rig.redis.directory / "dump.rdb").unlink(missing_ok=True)
    return killed(rig.redis)


@contextmanager
def redis_restarts_from_an_old_snapshot(rig):
    _command(rig, "SAVE")
    yield
    rig.redis.kill()
    rig.redis.start()


def redis_is_full(rig):
    return reconfigured(rig, "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0")


def redis_is_read_only(rig):
    return reconfigured(rig, f"REPLICAOF {HOST} {free_port()}", "REPLICAOF NO ONE")


def redis_answers_with_errors(rig):
    allow = "ACL SETUSER default"
    return reconfigured(rig, f"{allow} -@all +acl +@connection", f"{allow} +@all")


@contextmanager
def redis_evicts_keys(rig):
    for key in _some_keys(rig):
        _command(rig, "DEL", key)
    yield


@contextmanager
def redis_keys_are_overwritten(rig):
    for key in _some_keys(rig):
        _command(rig, "SET", key, "not ours")
    yield


def one_process_is_cut_off(rig):
    return between(rig.link.cut, rig.link.restore)


def one_link_hangs(rig):
    """What was sent meanwhile is delivered late."""
    return between(rig.link.black_hole, rig.link.restore)


def one_process_is_killed(rig):
    return killed(rig.chance.choice(rig.soak.workers))


def one_process_is_frozen(rig):
    return frozen(rig.chance.choice(rig.soak.workers))


@contextmanager
def postgresql_crashes(rig):
    with rig.soak.database_fault(), killed(rig.postgres):
        yield


@contextmanager
def postgresql_hangs(rig):
    with rig.soak.database_fault(), frozen(rig.postgres):
        yield


@contextmanager
def postgresql_drops_its_connections(rig):
    with rig.soak.database_fault(), rig.postgres.connect() as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
    yield


@contextmanager
def sqlite_is_locked(rig):
    """No excuse: SQLite can still be read."""
    path = rig.soak.database_url.removeprefix("sqlite:///")
    with closing(sqlite3.connect(path, timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def _command(rig, *args):
    with rig.redis.client() as client:
        return client.execute_command(*args)


def _some_keys(rig):
    chance = random.Random(rig.chance.random())  # The schedule must not depend on what is there.
    return [key for key in sorted(_command(rig, "KEYS", "*")) if chance.random() < 0.5]


REDIS_FAULTS = [
    redis_hangs,
    redis_restarts_empty,
    redis_restarts_from_an_old_snapshot,
    redis_is_full,
    redis_is_read_only,
    redis_answers_with_errors,
    redis_evicts_keys,
    redis_keys_are_overwritten,
]
PROCESS_FAULTS = [
    one_process_is_cut_off,
    one_link_hangs,
    one_process_is_killed,
    one_process_is_frozen,
]
POSTGRESQL_FAULTS = [postgresql_crashes, postgresql_hangs, postgresql_drops_its_connections]
