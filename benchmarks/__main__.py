"""Runs the sections, and prints a Markdown table for each. Progress goes to standard error."""

import argparse
import inspect
import os
import platform
import signal
import sys
import time
import traceback
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks import report, wrk
from benchmarks.lab import POSTGRESQL, SQLITE, Lab
from tests.servers import ROOT, MissingProgram, find_program

SMALL, LARGE = 1000, 100_000
EVERYWHERE = [(database, shops) for database in (SQLITE, POSTGRESQL) for shops in (SMALL, LARGE)]
ON_SQLITE, ON_POSTGRESQL, ON_LARGE = EVERYWHERE[:1], EVERYWHERE[2:3], EVERYWHERE[1::2]
SECTIONS = {
    "hits": ON_SQLITE,
    "stampede": ON_SQLITE,
    "miss": EVERYWHERE,
    "reads": EVERYWHERE,
    "counting": ON_SQLITE,
    "link": ON_SQLITE,
    "batch": EVERYWHERE,
    "replay": EVERYWHERE,
    "scan": EVERYWHERE,
    "warm": EVERYWHERE,
    "memory": ON_LARGE,
    "commands": EVERYWHERE,
    "writes": EVERYWHERE,
    "pages": EVERYWHERE,
    "bulk": ON_LARGE,
    "sale": ON_POSTGRESQL,
    "faults": ON_POSTGRESQL,  # Last, because it leaves the peers' caches stale and damaged.
}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    add("--quick", action="store_true", help=f"one short turn at {SMALL:,} shops, to try it out")
    add("--database", type=str.lower, choices=["sqlite", "postgresql"], help="default: both")
    add("--shops", type=int, choices=[SMALL, LARGE], help="default: both")
    add("--rounds", type=positive, help="turns for each contender (default: 3)")
    add("--seconds", type=positive, help="of each turn under wrk (default: 2)")
    add("--requests", type=positive, help="in each replay (default: 8000)")
    add(
        "--trace",
        type=Path,
        help="ids, one a line, to replay from the first (default: a seeded Zipf stream)",
    )
    add("--chart", type=Path, help="where `hits` draws (default: docs/speed.svg, unless --quick)")
    if parser.parse_args().quick:
        parser.set_defaults(rounds=1, seconds=1, requests=300)
    else:
        parser.set_defaults(rounds=3, seconds=2, requests=8000, chart=ROOT / "docs/speed.svg")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]!r}: choose from {', '.join(SECTIONS)}")
    if options.trace:
        try:
            options.trace = [positive(pk) for pk in options.trace.read_text("utf-8-sig").split()]
        except (OSError, ValueError) as error:
            parser.error(f"--trace: {error}")
    return options


def positive(text):
    if int(text) < 1:
        raise ValueError(f"{text} is not above 0")
    return int(text)


def plan(options):
    """The sections to run on each database and size."""
    labs = {}
    for name in [name for name in SECTIONS if name in (options.sections or SECTIONS)]:
        for database, shops in SECTIONS[name]:
            if options.database in (None, database.lower()) and options.shops in (None, shops):
                labs.setdefault((database, SMALL if options.quick else shops), {})[name] = None
    if not labs:
        sys.exit("None of these sections runs on that database and size.")
    return {key: labs[key] for key in EVERYWHERE if key in labs}


def section(name):
    return import_module(f"benchmarks.sections.{name}")


def measure(labs, options, rows):
    """Add each section's rows to `rows`. One that fails is named, and the rest go on."""
    failures = []
    for (database, shops), names in labs.items():
        with Lab(database, shops, options) as lab:
            for name in names:
                begun = time.monotonic()
                try:
                    for row in section(name).run(lab):
                        rows[name].append({"Database, shops": lab.label} | row)
                except Exception:
                    traceback.print_exc()
                    failures.append(f"{name} on {lab.label}")
                print(f"{name} on {lab.label}: {time.monotonic() - begun:.0f} s", file=sys.stderr)
    return failures


def show(rows, options):
    print(
        f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}, "
        f"Python {platform.python_version()}, Django {version('django')}. "
        f"`make bench ARGS='{' '.join(sys.argv[1:])}'`"
    )
    if options.quick:
        print("\nThis quick run is too short for its figures or results to mean anything.")
    for name, found in rows.items():
        if found:
            print(f"\n### {name}\n\n{inspect.getdoc(section(name))}\n\n{report.table(found)}")


def main():
    options = parse_options()
    labs = plan(options)
    try:
        find_program("redis-server")
        if any(database == POSTGRESQL for database, _ in labs):
            find_program("initdb")
        if any({"hits", "counting"} & names.keys() for names in labs.values()):
            wrk.program()
    except MissingProgram as error:
        sys.exit(str(error))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the servers, as on Ctrl-C.
    rows = {name: [] for name in SECTIONS}
    try:
        failures = measure(labs, options, rows)
    finally:
        show(rows, options)
    if failures:
        sys.exit(f"Failed: {'; '.join(failures)}")


if __name__ == "__main__":
    main()
