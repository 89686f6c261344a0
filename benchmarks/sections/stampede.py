"""64 readers in 4 processes on a cold shop, and a rebuilder that is killed while one waits."""

import time
from itertools import count
from statistics import median

from benchmarks.names import CACHES, GET_OR_SET, OURS
from benchmarks.report import absolute, column, compare
from tests.servers import wait_until

PROCESSES, READERS = 4, 16
LOADS_S = [0.05, 0.087, 0.124, 0.161, 0.198]  # Uneven, so that no peer's nap fits them by luck.
SLOW_LOAD_S = 1.5
LOCKING = [name for name in [OURS, *CACHES] if name != GET_OR_SET]


def run(lab):
    everyone, cold_ids = [OURS, *CACHES], count(2)
    crews = {name: [lab[name].new_process() for _ in range(PROCESSES)] for name in everyone}
    for name, crew in crews.items():
        for process in crew:
            process("reads.read", 1)
        lab[name].empty_cache()
        stampede(crew, next(cold_ids), LOADS_S[0])  # Every thread makes its connections.

    def crowd(load_s):
        return lambda contender: stampede(crews[contender.name], next(cold_ids), load_s)

    results = {name: [] for name in everyone}
    for load_s in LOADS_S[: 1 if lab.options.quick else None]:
        for name, result in lab.in_turns(everyone, crowd(load_s), rounds=1).items():
            results[name] += result
    yield absolute("Database loads", column(results, lambda result: result[0]), "= 1")
    slow = lab.in_turns(everyone, crowd(SLOW_LOAD_S), rounds=1)
    figure = f"Database loads when a load takes {SLOW_LOAD_S} s"
    yield absolute(figure, column(slow, lambda result: result[0]), "= 1")
    delays = column({name: results[name] for name in LOCKING}, lambda result: result[1])
    yield compare("Waiters' median delay after the load, ms", delays, "≤ 0.5")

    def takeovers(contender):
        heir, *victims = crews[contender.name]
        turns = victims[: lab.options.rounds]
        return [takeover(contender, victim, heir, next(cold_ids)) for victim in turns]

    yield absolute("Takeover from a killed one, s", lab.side_by_side(LOCKING, takeovers), "≤ 1.5")
    for crew in crews.values():
        for process in crew:
            process.close()


def stampede(crew, pk, load_s):
    """The number of loads, and the median ms from the end of the first to a reader's answer."""
    at = time.monotonic() + 0.2
    for process in crew:
        process.begin("reads.crowd", pk, READERS, at, load_s)
    results = [process.result() for process in crew]
    loads = [end for ends, _ in results for end in ends]
    return len(loads), (median(end for _, ends in results for end in ends) - min(loads)) * 1000


def takeover(contender, victim, heir, pk):
    flag = contender.redis.directory / f"loading-{pk}"
    victim.begin("reads.read_held", pk, flag)
    wait_until(flag.exists)
    heir.begin("reads.read", pk)
    killed = time.monotonic()
    victim.close()
    heir.result()
    return time.monotonic() - killed
