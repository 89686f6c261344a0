"""Runs the benchmarks. Each section's figures are printed and saved as it ends."""

import argparse
import os
import platform
import signal
import sys
import time
import traceback
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks import wrk
from benchmarks.lab import Lab
from benchmarks.plan import POSTGRESQL, RESULTS, SHOPS, TURNS, result_file
from benchmarks.report import Result
from tests.servers import MissingProgram, find_program

SECTIONS = list(TURNS[POSTGRESQL])
MIN_SHOPS = 1000


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    add("--quick", action="store_true", help="one short turn on few shops, to try it out")
    add("--database", type=str.lower, choices=["sqlite", "postgresql"], help="default: both")
    add("--shops", type=positive, help=f"default: {SHOPS}")
    add("--turns", type=positive, help="for each contender (default: as in benchmarks/plan.py)")
    add("--trace", type=Path, help="shop ids for `replay`, one a line (default: a Zipf stream)")
    add("--results", type=Path, help="where to save (default: build/benchmarks, unless --quick)")
    parser.set_defaults(shops=SHOPS, results=RESULTS)
    if parser.parse_args().quick:
        parser.set_defaults(shops=MIN_SHOPS, turns=1, results=RESULTS / "quick")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]!r}: choose from {', '.join(SECTIONS)}")
    if options.shops < MIN_SHOPS:
        parser.error(f"--shops must be at least {MIN_SHOPS}")
    if options.trace:
        try:
            options.trace = [positive(pk) for pk in options.trace.read_text("utf-8-sig").split()]
        except (OSError, ValueError) as error:
            parser.error(f"--trace: {error}")
        if not options.trace:
            parser.error("--trace: the file holds no ids")
    return options


def positive(text):
    if int(text) < 1:
        raise ValueError(f"{text} is not above 0")
    return int(text)


def chosen(options):
    """The sections to run on each database."""
    plan = {
        database: [name for name in turns if name in (options.sections or SECTIONS)]
        for database, turns in TURNS.items()
        if options.database in (None, database.lower())
    }
    return {database: sections for database, sections in plan.items() if sections}


def setting(options):
    return (
        f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}, "
        f"Python {platform.python_version()}, Django {version('django')}, {options.shops:,} shops"
        + (", a quick run whose figures mean nothing" if options.quick else "")
    )


def measure(lab, section, options):
    """Print and save what the section measures, even if it then fails. False if it does."""
    begun, result = time.monotonic(), Result(section, lab.database, setting(options), [])
    path = result_file(options.results, section, lab.database)
    path.unlink(missing_ok=True)
    lab.turns = options.turns or TURNS[lab.database][section]
    try:
        for figure in import_module(f"benchmarks.sections.{section}").run(lab):
            result.figures.append(figure)
            result.save(path)
    except Exception:
        traceback.print_exc()
        return False
    finally:
        took = f"{time.monotonic() - begun:.0f} s"
        print(f"\n### {section} ({took})\n\n{result.table()}", flush=True)
    return True


def main():
    options = parse_options()
    if not (plan := chosen(options)):
        sys.exit("None of these sections runs on that database.")
    try:
        find_program("redis-server")
        if POSTGRESQL in plan:
            find_program("initdb")
        if any("hits" in sections for sections in plan.values()):
            wrk.program()
    except MissingProgram as error:
        sys.exit(str(error))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the servers, as on Ctrl-C.
    options.results.mkdir(parents=True, exist_ok=True)
    print(f"{setting(options)}. Saving in {options.results}.", flush=True)
    failures = []
    for database, sections in plan.items():
        with Lab(database, options) as lab:
            failures += [f"{s} on {database}" for s in sections if not measure(lab, s, options)]
    if failures:
        sys.exit(f"Failed: {'; '.join(failures)}")


if __name__ == "__main__":
    main()
