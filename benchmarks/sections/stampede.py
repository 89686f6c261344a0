"""64 readers in 4 processes ask for one cold shop at the same moment."""

import time
from collections import defaultdict
from itertools import count, cycle
from statistics import median

from benchmarks.names import CACHEOPS, DOGPILE, OURS, RECIPE
from benchmarks.report import Figure, column

PROCESSES, READERS = 4, 16
LOADS_S = [0.05, 0.087, 0.124, 0.161, 0.198]  # Uneven, so that no peer's nap fits them by luck.
PEERS = [CACHEOPS, DOGPILE, RECIPE]


def run(lab):
    everyone, cold_ids, loads_s = [OURS, *PEERS], count(2), defaultdict(lambda: cycle(LOADS_S))
    crews = {name: [lab[name].new_process() for _ in range(PROCESSES)] for name in everyone}

    def turn(name):
        for process in crews[name]:  # It has been idle.
            process("reads.read", 1)
        return stampede(crews[name], next(cold_ids), next(loads_s[name]))

    for name, crew in crews.items():
        lab[name].empty_cache()
        stampede(crew, next(cold_ids), LOADS_S[0])  # Every thread makes its connections.
    results = lab.in_turns(everyone, turn)
    yield Figure("Database loads in a stampede", column(results, "loads"))
    yield Figure("Waiters' delay after the load, ms", column(results, "delay"), [PEERS])
    for crew in crews.values():
        for process in crew:
            process.close()


def stampede(crew, pk, load_s):
    """The number of loads, and the median ms from the end of the first to a reader's answer."""
    at = time.monotonic() + 0.1
    for process in crew:
        process.begin("reads.crowd", pk, READERS, at, load_s)
    results = [process.result() for process in crew]
    loads = [end for ends, _ in results for end in ends]
    answered = median(end for _, ends in results for end in ends)
    return {"loads": len(loads), "delay": (answered - min(loads)) * 1000}
