"""Writes the saved figures into docs/benchmarks.md, and draws docs/speed.svg."""

import argparse
import re
import sys
from pathlib import Path

from benchmarks import chart
from benchmarks.client import CONNECTIONS
from benchmarks.lab import WORKERS
from benchmarks.names import OURS
from benchmarks.plan import POSTGRESQL, RESULTS, SQLITE, TURNS, result_file
from benchmarks.report import Result, markdown, number
from tests.servers import ROOT

# What lies between <!-- NAMES --> and <!-- end --> is replaced.
BLOCK = re.compile(r"(<!-- ([\w ]+) -->\n).*?(<!-- end -->)", re.S)
# Figures that a run prints, but that the page leaves out.
DETAILS = re.compile(
    r"% of one|as measured|after (0|50,000) ids|(tags|value): a process's|token.*p99"
)


def text_for(names, results):
    """For one marked place: the table of these sections, or the `setting`."""
    if names == ["setting"]:
        return f"Measured on {'; '.join(dict.fromkeys(each.setting for each in results))}."
    figures = {POSTGRESQL: {}, SQLITE: {}}
    for name in names:
        for result in (each for each in results if each.section == name):
            figures[result.database] |= {each.label: each for each in result.figures}
    lines = [["", OURS, "Beside it", "Ratio", f"On {SQLITE}"], ["---"] * 5]
    for label, figure in figures[POSTGRESQL].items():
        if not DETAILS.search(label):
            others = figure.rivals() or [name for name in figure.samples if name != OURS]
            beside = ", ".join(f"{name} {number(figure.median(name))}" for name in others)
            twin = figures[SQLITE].get(label)
            on_sqlite = twin.ratios() if twin else ""
            lines.append([label, number(figure.median(OURS)), beside, figure.ratios(), on_sqlite])
    return markdown(lines)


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
        BLOCK.sub(lambda m: f"{m[1]}{text_for(m[2].split(), results)}\n{m[3]}", page.read_text())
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
