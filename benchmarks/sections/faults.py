"""What a caller sees under each fault. A stale answer is watched for 3 s."""

import os
import signal
import time
from functools import partial
from itertools import count

import psycopg

from benchmarks import client
from benchmarks.names import CACHES, OURS, opening
from benchmarks.report import number, verdict
from tests.servers import HOST, Proxy, free_port, wait_until

WATCH_S = 3
ANY_STATUS = range(200, 600)


class Scene:
    """A server whose links can be broken, and beside it a process whose links stay whole.

    Each fault returns what was seen, and whether that keeps the promise.
    """

    def __init__(self, contender, postgres):
        self.contender, self.job, self.redis = contender, contender.job, contender.redis
        self.admin = contender.enter_context(self.redis.client())
        self.database = contender.enter_context(
            psycopg.connect(contender.database_url, autocommit=True)
        )
        self.redis_link = contender.enter_context(Proxy(self.redis))
        self.database_link = contender.enter_context(Proxy(postgres))
        ports = f":{postgres.port}", f":{self.database_link.port}"
        self.site = contender.new_site(
            REDIS_URL=self.redis_link.url, DATABASE_URL=contender.database_url.replace(*ports)
        ).start()
        self.cut_off = contender.new_process(REDIS_URL=f"redis://{HOST}:{free_port()}/0")
        self.other = contender.new_process()
        for process in (self.job, self.cut_off, self.other):
            process("reads.read", 1)
        self.ids = count(2)

    def ask(self, pks, connections=16):
        requests = [client.request(f"/api/shops/{pk}/", statuses=ANY_STATUS) for pk in pks]
        return client.play(self.site, requests, connections)

    def cached_shop(self):
        """Also proves that caching has resumed since the last fault."""
        pk = next(self.ids)

        def is_cached():
            answers = self.ask([pk] * 16)
            return self.contender.queries()[0] == 0 and not failures(answers)

        wait_until(is_cached)
        return pk

    def staleness(self, pk, allowed_s):
        begun = time.monotonic()
        query = "SELECT sold, latitude FROM shops_shop WHERE id = %s"
        truth = self.database.execute(query, [pk]).fetchone()
        waited = 0
        while waited < WATCH_S:
            answers = self.ask([pk] * 16)
            if failures(answers):
                return f"{failures(answers)} of 16 reads failed", False
            if all((a.json()["sold"], a.json()["latitude"]) == truth for a in answers):
                return f"stale for {waited:.1f} s" if waited else "fresh", waited <= allowed_s
            time.sleep(0.1)
            waited = time.monotonic() - begun
        return "stays stale", False

    def queryset_update(self):
        pk = self.cached_shop()
        self.job("writes.update", pk, pk)
        return self.staleness(pk, 0)

    def outside_sql(self):
        pk = self.cached_shop()
        self.database.execute("UPDATE shops_shop SET sold = sold + 1 WHERE id = %s", [pk])
        return self.staleness(pk, 2)

    def redis_refuses(self):
        return self._redis_outage(self.redis_link.cut, self.redis_link.restore)

    def redis_hangs(self):
        return self._redis_outage(self.redis.freeze, self.redis.thaw)

    def redis_answers_errors(self):
        allow = partial(self.admin.execute_command, "ACL", "SETUSER", "default")
        return self._redis_outage(partial(allow, "-@all", "+acl"), partial(allow, "+@all"))

    def _redis_outage(self, begin, end):
        pk = self.cached_shop()
        write = client.patch(pk, 1)
        write.statuses, write.expected = ANY_STATUS, ()
        begin()
        reads = self.ask([pk] * 5, connections=1)
        (written,) = client.play(self.site, [write], connections=1)
        end()
        after, fresh = self.staleness(pk, 2)
        if failed := failures([*reads, written]):
            return f"{failed} of 6 requests failed, then {after}", False
        read_ms = sorted(answer.ms for answer in reads)[2]
        seen = f"read {number(read_ms)} ms, write {number(written.ms)} ms, then {after}"
        return seen, fresh and read_ms < 250 and written.ms < 500

    def redis_restarts_empty(self):
        return self._redis_restart(lambda: None)

    def redis_restarts_from_snapshot(self):
        return self._redis_restart(self.admin.save)

    def _redis_restart(self, before_the_write):
        pk = self.cached_shop()
        before_the_write()
        self.job("writes.save", [pk])
        self.redis.restart()
        return self.staleness(pk, 0)

    def redis_evicts(self):
        pk = self.cached_shop()
        for key in self.admin.scan_iter():
            if self.admin.type(key) not in (b"string", b"hash"):
                self.admin.delete(key)
        self.job("writes.save", [pk])
        return self.staleness(pk, 0)

    def writer_cut_off(self):
        pk = self.cached_shop()
        self.cut_off("writes.save", [pk])
        return self.staleness(pk, 2)

    def reader_cut_off(self):
        pk = self.cached_shop()
        self.redis_link.cut()
        self.job("writes.save", [pk])
        result = self.staleness(pk, 2)
        self.redis_link.restore()
        return result

    def database_down(self):
        return self._database_outage(self.database_link.cut, 3)

    def database_hangs(self):
        return self._database_outage(self.database_link.black_hole, 10)

    def _database_outage(self, begin, allowed_s):
        pk = self.cached_shop()
        begin()
        cached, cold = self.ask([pk, next(self.ids)], connections=1)
        self.database_link.restore()
        seen = f"cached {cached.status}, cold {cold.status} in {cold.ms / 1000:.1f} s"
        return seen, (cached.status, cold.status) == (200, 503) and cold.ms <= allowed_s * 1000

    def database_restarts(self):
        self.cached_shop()
        self.ask([next(self.ids) for _ in range(32)])
        self.database_link.cut()
        self.database_link.restore()
        failed = failures(self.ask([next(self.ids) for _ in range(32)]))
        return f"{failed} of 32 misses failed", not failed

    def rebuilder_frozen(self):
        self.cached_shop()
        pk, flag = next(self.ids), self.redis.directory / "loading"
        self.other.begin("reads.read_held", pk, flag)
        wait_until(flag.exists)
        os.kill(self.other.pid, signal.SIGSTOP)
        (heir,) = self.ask([pk], connections=1)
        self.job("writes.save", [pk])
        flag.unlink()
        os.kill(self.other.pid, signal.SIGCONT)
        self.other.result()
        after, fresh = self.staleness(pk, 0)
        return f"takeover in {heir.ms / 1000:.1f} s, then {after}", fresh and heir.ms <= 1500

    def entry_damaged(self):
        pk = next(self.ids)
        self.job("reads.fill_redis", [pk])
        for key in self.admin.scan_iter(_type="string"):
            if opening(pk) in (value := self.admin.get(key) or b""):
                self.admin.set(key, value[:-20])
        for key in self.admin.scan_iter(_type="hash"):
            for field, value in self.admin.hgetall(key).items():
                if opening(pk) in value:
                    self.admin.hset(key, field, value[:-20])
        try:
            whole = self.job("reads.read", pk).endswith(b"}")
        except RuntimeError:
            return "raises", False
        return "rebuilt" if whole else "served damaged", whole

    def two_serializers(self):
        pk = next(self.ids)
        with self.contender.new_process() as older:
            older("reads.drop_field", "address")
            right = b"address" not in older("reads.read", pk)
        right &= b"address" in self.job("reads.read", pk)
        return "own shapes" if right else "the other's shape", right


def failures(answers):
    return sum(answer.status != 200 for answer in answers)


SERVES = "no failure, one time-out, fresh in 2 s"
FAULTS = [
    ("A write by `update()`", Scene.queryset_update, "fresh"),
    ("A write by another program", Scene.outside_sql, "fresh in 2 s"),
    ("Redis refuses connections", Scene.redis_refuses, SERVES),
    ("Redis hangs", Scene.redis_hangs, SERVES),
    ("Redis answers with errors", Scene.redis_answers_errors, SERVES),
    ("Redis restarts empty", Scene.redis_restarts_empty, "fresh"),
    ("Redis restarts from an old snapshot", Scene.redis_restarts_from_snapshot, "fresh"),
    ("Redis evicts all but the entries, then a write", Scene.redis_evicts, "fresh"),
    ("Only the writer is cut off from Redis", Scene.writer_cut_off, "fresh in 2 s"),
    ("Only the reader is cut off from Redis", Scene.reader_cut_off, "fresh in 2 s"),
    ("The database is down", Scene.database_down, "200, and 503 in 3 s"),
    ("The database hangs", Scene.database_hangs, "200, and 503 in 10 s"),
    ("The database has dropped every connection", Scene.database_restarts, "no failure"),
    ("A rebuilder freezes, and thaws after a write", Scene.rebuilder_frozen, "1.5 s, fresh"),
    ("An entry in Redis is cut short", Scene.entry_damaged, "rebuilt"),
    ("Two serializers, no key changed by hand", Scene.two_serializers, "own shapes"),
]


def run(lab):
    everyone = [OURS, *CACHES]
    scenes = {name: Scene(lab[name], lab.postgres) for name in everyone}
    for figure, fault, target in FAULTS:
        results = lab.side_by_side(everyone, lambda each, fault=fault: fault(scenes[each.name]))
        cells = {name: seen for name, (seen, _) in results.items()}
        yield {"Figure": figure, **cells, **verdict(target, met=results[OURS][1])}
