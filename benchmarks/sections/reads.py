"""Other kinds of read, one at a time over HTTP, beside the best peer at each."""

from benchmarks import client
from benchmarks.names import CACHES, OURS
from benchmarks.report import beside_best

EVERYONE = [OURS, *CACHES]


def run(lab):
    many = lab.scaled(100)
    pks = range(2, 2 + many)

    def redis_hits(contender):
        contender.empty_cache()
        contender.job("reads.fill_redis", pks)
        return [client.shop(pk, contender.says("redis")) for pk in pks]

    def missing(pk):
        return client.request(f"/api/shops/{lab.shops + pk}/", statuses=[404])

    def new_missing_ids(contender):
        contender.empty_cache()
        return [missing(pk) for pk in pks]

    def not_modified(contender):
        known = {"If-None-Match": contender.site.request("/api/shops/1/").headers["ETag"]}
        return [client.request("/api/shops/1/", statuses=[304], headers=known)] * many

    for figure, requests, target in [
        ("A hit in memory, ms", lambda _: [client.shop(1)] * many, "≤ 1"),
        ("A hit in Redis but not in memory, ms", redis_hits, "≤ 1"),
        ("A missing id, first time, ms", new_missing_ids, None),
        ("A missing id, again, ms", lambda _: [missing(1)] * many, "≤ 1"),
        ("A 304, ms", not_modified, "≤ 1"),
        ("A hit with a token, ms", lambda _: [client.shop(1, user=1)] * many, "≤ 1"),
    ]:
        yield beside_best(figure, lab.one_at_a_time(EVERYONE, requests, lab.many_rounds), target)

    def redis_hit(contender):
        pks = range(1, 1 + lab.scaled(500))
        contender.empty_cache()
        contender.job("reads.fill_redis", pks)
        return contender.job("reads.mean_s", pks, "redis") * 1e6

    def lone_hit(contender):
        contender.job("reads.read", 1)
        return contender.job("reads.mean_s", [1] * 20, "memory", pause_s=0.006) * 1e6

    for figure, measure in [
        ("No HTTP: a hit in Redis, µs", redis_hit),
        ("No HTTP: a hit in memory after a pause, so with a poll, µs", lone_hit),
    ]:
        turns = lab.in_turns(EVERYONE, measure, 3 * lab.many_rounds)  # Each is very short.
        yield beside_best(figure, turns, "≤ 1")
