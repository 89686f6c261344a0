"""A scan of missing ids, 200 to a request, with reads of one hot shop in between.

Each cell is before the scan, half-way, and at its end. Bounded means that the second half adds
under half as much as the first, or under 1 MB.
"""

from statistics import median

from benchmarks import client
from benchmarks.names import OURS
from benchmarks.report import number, verdict

BATCH, HOT_READS = 200, 4


def run(lab):
    ours, half = lab[OURS], lab.scaled(50_000)
    ours.restart_site()  # Or memory that an earlier section freed would hide any growth.
    ours.empty_cache()
    hot = client.shop(1)

    def stage(missing):
        requests = [hot] * 100
        for first in missing[::BATCH]:
            requests += [client.batch(range(first, first + BATCH), b'"results":[]')]
            requests += [hot] * HOT_READS
        answers = client.play(ours.site, requests, connections=1)
        hot_ms = median(a.ms for a in answers[100 if missing else 0 :] if a.request is hot)
        return ours.worker_mb(), ours.redis_info("used_memory") / 1e6, hot_ms

    first = lab.shops + 1
    stages = [range(0), range(first, first + half), range(first + half, first + 2 * half)]
    worker, redis, hot_ms = zip(*map(stage, stages), strict=True)
    for figure, values, result in [
        ("A worker, MB", worker, verdict("bounded", is_bounded(*worker))),
        ("Redis, MB", redis, verdict("bounded", is_bounded(*redis))),
        ("The hot shop, ms", hot_ms, verdict("≤ 2x before", max(hot_ms) <= 2 * hot_ms[0])),
    ]:
        cells = {"Ids": f"{2 * half:,}", OURS: ", ".join(map(number, values))}
        yield {"Figure": figure, **cells, **result}


def is_bounded(before, half_way, end):
    return end - half_way < max(1, (half_way - before) / 2)
