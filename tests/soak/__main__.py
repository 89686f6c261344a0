"""Read and write from several processes while seeded faults strike, and judge the history."""

import argparse
import sys
from time import monotonic

from .faults import Rig
from .soak import MAX_PROCESSES

MAX_REPEATS = 100
LEAST_PAST_MEMORY = 0.2


def announce(fault):
    print(f"{monotonic():.1f} {fault}", flush=True)  # The clock that violations are dated by.


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.soak",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--duration", type=float, default=60, help="in seconds")
    add("--reads", type=int, default=0, help="repeat the duration until there have been this many")
    add("--seed", type=int, default=0, help="decides the faults, and each thread's choices")
    add("--database", choices=["sqlite", "postgresql"], default="sqlite", help="a throwaway one")
    add("--processes", type=int, default=3, help=f"1 to {MAX_PROCESSES}")
    add("--without", choices=["fence", "lease", "drain", "timer"], help="take a safeguard out")
    options = vars(parser.parse_args())
    if not 1 <= options["processes"] <= MAX_PROCESSES:
        parser.error(f"--processes must be from 1 to {MAX_PROCESSES}")
    duration_s, reads = options.pop("duration"), options.pop("reads")
    with Rig(**options, rest_s=0) as rig:
        for _ in range(MAX_REPEATS):
            rig.strike_for(duration_s, announce)
            if (report := rig.soak.report()).reads.total() >= reads:
                break
    print(report)
    proves_little = report.reads.total() < reads or report.share_past_memory < LEAST_PAST_MEMORY
    return bool(report.violations or report.failures or proves_little)


sys.exit(main())
