"""What counting costs a hit: noting it, and adding up later. The report each second is apart."""

from statistics import median

from benchmarks import wrk
from benchmarks.names import OURS, opening
from benchmarks.report import absolute


def run(lab):
    ours, pks = lab[OURS], list(range(1, 101)) * lab.scaled(500)

    def share(contender):
        contender.job("reads.mean_s", pks)
        return contender.job("reads.counting_s", pks), contender.job("reads.mean_s", pks, "memory")

    results = lab.in_turns([OURS], share)[OURS]
    counting_s = [counting for counting, _ in results]
    yield absolute("Counting one hit, µs", {OURS: [each * 1e6 for each in counting_s]})
    shares = [100 * counting / hit for counting, hit in results]
    yield absolute("As % of a hit with no HTTP", {OURS: shares}, "< 5")

    site = ours.site
    calls, cpu_s = ours.redis_info("total_reads_processed"), ours.server_cpu_s()
    hits = lab.options.seconds * wrk.per_second(
        site, "/api/shops/1/", opening(1), lab.options.seconds
    )
    hit_s = (ours.server_cpu_s() - cpu_s) / hits
    calls = ours.redis_info("total_reads_processed") - calls
    share_of_cpu = {OURS: [100 * median(counting_s) / hit_s]}
    yield absolute("As % of the server's CPU time for a hit over HTTP", share_of_cpu, "< 5")
    yield absolute("Redis calls for each hit, polls included", {OURS: [calls / hits]}, "< 1")
