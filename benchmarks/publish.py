"""Writes the saved figures into docs/benchmarks.md, and draws docs/speed.svg."""

import argparse
import re
import sys
from pathlib import Path

from benchmarks import chart
from benchmarks.client import CONNECTIONS
from benchmarks.lab import WORKERS
from benchmarks.plan import RESULTS, TURNS, result_file
from benchmarks.report import Result
from tests.servers import ROOT

# What lies between <!-- NAMES --> and <!-- end --> is replaced.
BLOCK = re.compile(r"(<!-- ([\w ]+) -->\n).*?(<!-- end -->)", re.S)


def text_for(names, results):
    """For one marked place: the tables of these sections, or the `setting`."""
    if names == ["setting"]:
        return f"Measured on {'; '.join(dict.fromkeys(each.setting for each in results))}."
    tables = [each.table(brief=True) for name in names for each in results if each.section == name]
    return "\n\n".join(tables) or "Not measured."


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS, help="default: build/benchmarks")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="default: docs")
    options = parser.parse_args()
    paths = [
        result_file(options.results, s, database) for database in TURNS for s in TURNS[database]
    ]
    if not (results := [Result.load(path) for path in paths if path.exists()]):
        sys.exit(f"There are no figures in {options.results}. Run `make bench` first.")

    page = options.docs / "benchmarks.md"
    page.write_text(
        BLOCK.sub(lambda m: f"{m[1]}{text_for(m[2].split(), results)}\n\n{m[3]}", page.read_text())
    )
    if hits := next((each for each in results if each.section == "hits"), None):
        subtitle = (
            f"{hits.database}, {WORKERS} workers, {CONNECTIONS} connections. "
            "Bars are medians, and lines run from the slowest turn to the fastest."
        )
        svg = chart.draw("Hits a second on one shop, over HTTP", subtitle, hits.figures[0].samples)
        (options.docs / "speed.svg").write_text(svg)
    if missing := [path.stem for path in paths if not path.exists()]:
        print(f"Not measured: {', '.join(missing)}.")


if __name__ == "__main__":
    main()
