"""Each command's seconds from start to exit, beside Django's `check` on the site with no cache."""

import time

from benchmarks.names import NO_CACHE, OURS, WrongAnswer, opening
from benchmarks.report import compare

COMMANDS = [
    ["warm_cache", "1"],
    ["warm_cache", "--category", "category 1"],
    ["warm_cache", "--hot", "100"],
    ["check_cache", "--sample", "100"],
    ["invalidate", "1"],
    ["invalidate", "--all"],
]


def run(lab):
    baseline, _ = lab[NO_CACHE].command("check")
    for command in COMMANDS:
        seconds, _ = lab[OURS].command(*command)
        yield compare(f"`{' '.join(command)}`", {OURS: [seconds], NO_CACHE: [baseline]})
    times = lab.in_turns([OURS, NO_CACHE], start_up, rounds=1)
    yield compare("`serve` to its first shop, beside `serve`", times)


def start_up(contender):
    begun = time.monotonic()
    with contender.new_site() as site:
        if not (body := site.request("/api/shops/1/").body).startswith(opening(1)):
            raise WrongAnswer(f"Shop 1 was {body}.")
        return time.monotonic() - begun
