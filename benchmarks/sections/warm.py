"""`warm_cache` of every shop, start-up included, beside reading them one by one with no HTTP.

One by one is timed on 1,000 shops and scaled up. The targets are for 100,000 shops.
"""

from benchmarks.names import OURS, WrongAnswer
from benchmarks.report import absolute, compare


def run(lab):
    ours, large = lab[OURS], lab.shops >= 100_000
    ours.job("reads.read", 1)
    ours.empty_cache()
    one_by_one = ours.job("reads.mean_s", range(1, lab.scaled(1000) + 1), "rebuilt") * lab.shops
    ours.empty_cache()
    seconds, peak_mb = ours.command("warm_cache")
    if (keys := ours.redis_info("db0")["keys"]) < lab.shops:
        raise WrongAnswer(f"warm_cache left only {keys} keys in Redis.")
    times = {OURS: [seconds], "one by one": [one_by_one]}
    yield compare("Time, s", times, "≥ 10" if large else None, speedup=True)
    yield absolute("Peak memory, MB", {OURS: [peak_mb]}, "< 150")
    yield absolute("`check_cache` of them all, s", {OURS: [ours.command("check_cache")[0]]})
