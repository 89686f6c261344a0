"""One `update()` of every shop, drain included, beside the same with no triggers."""

from benchmarks.lab import SQLITE
from benchmarks.names import NO_CACHE, OURS
from benchmarks.peak import Peak, resident_mb
from benchmarks.report import column, compare


def run(lab):
    def update(contender):
        contender.job("writes.update", 1, 1)
        with Peak(lambda: resident_mb(contender.job.pid)) as peak:
            seconds = contender.job("writes.update", 1, lab.shops)
        contender.job("seed.vacuum")
        return seconds, peak.most - peak.first

    results = lab.in_turns([OURS, NO_CACHE], update)
    target = "≤ 6" if lab.database == SQLITE else "≤ 1.5"
    row = compare("Update, s", column(results, lambda result: result[0]), target)
    yield row | {"Our memory grew, MB": f"{max(grown for _, grown in results[OURS]):.1f}"}
