"""A cached function, with no HTTP."""

from functools import partial
from itertools import count, islice

from benchmarks.names import CACHEOPS, DOGPILE, OURS
from benchmarks.report import Figure, column

PEERS = [CACHEOPS, DOGPILE]
# The function, how many entries of it a turn makes, and how many hits it times.
KINDS = {
    "Small value from 1 row": ("small", 100, 5000),
    "Small value with 1,000 tags": ("many_tags", 10, 5000),
    "Large value": ("large", 10, 100),
}


def run(lab):
    unused = count(1)
    others = {name: lab[name].new_process() for name in [OURS, *PEERS]}

    def turn(function, entries, hits, name):
        time_here = partial(lab[name].job, "functions.mean_us", function)
        time_there = partial(others[name], "functions.mean_us", function)
        first, *arguments = islice(unused, 1 + lab.scaled(entries))
        time_here([first])  # Both have been idle.
        time_there([first])
        return {
            "a miss": time_here(arguments),
            "a process's first hit": time_there(arguments),
            "a hit": time_here([first] * lab.scaled(hits)),
        }

    for label, kind in KINDS.items():
        results = lab.in_turns([OURS, *PEERS], partial(turn, *kind))
        for step in ["a hit", "a process's first hit", "a miss"]:
            yield Figure(f"{label}: {step}, µs", column(results, step), [PEERS])
    for process in others.values():
        process.close()
