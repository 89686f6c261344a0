"""Results as Markdown tables. A row is a dict from column to text."""

import operator
from statistics import median

from benchmarks.names import OURS

LAST_COLUMNS = ["Ratio", "Target", "Result"]
TESTS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt, "=": operator.eq}


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples):
    """The median, then the least and the most."""
    low, high = number(min(samples)), number(max(samples))
    return number(median(samples)) + (f" ({low}-{high})" if low != high else "")


def verdict(target, met):
    return {"Target": target, "Result": "met" if met else "**missed**"}


def judge(value, target, unit=""):
    """`target` is as in "≥ 2"."""
    if not target:
        return {}
    sign, bound = target.split()
    return verdict(target + unit, TESTS[sign](value, float(bound)))


def absolute(figure, samples, target=None):
    """A row whose target bounds our own worst result."""
    cells = {name: spread(values) for name, values in samples.items()}
    return {"Figure": figure, **cells, **judge(max(samples[OURS]), target)}


def compare(figure, samples, target=None, *, best=min, against=None, speedup=False):
    """A row whose ratio is ours to the best of `against`, or with `speedup` the inverse."""
    peer = best_peer(samples, best, against)
    ratio = median(samples[OURS]) / median(samples[peer])
    ratio, words = (1 / ratio, "as fast as") if speedup else (ratio, "of")
    ratio_cell = {"Ratio": f"{number(ratio)}x {words} {peer}"}
    return absolute(figure, samples) | ratio_cell | judge(ratio, target, "x")


def beside_best(figure, samples, target=None, *, best=min):
    """As `compare`, but showing only the best peer."""
    peer = best_peer(samples, best)
    row = compare(figure, {name: samples[name] for name in (OURS, peer)}, target)
    return {"Best peer" if name == peer else name: cell for name, cell in row.items()}


def best_peer(samples, best, against=None):
    peers = against or [name for name in samples if name != OURS]
    return best(peers, key=lambda name: median(samples[name]))


def column(results, pick):
    """One figure from results that each hold several."""
    return {name: [pick(result) for result in each] for name, each in results.items()}


def table(rows):
    """Rows for the same figure come together, so that growth with the data can be read off."""
    figures = [row["Figure"] for row in rows]
    rows = sorted(rows, key=lambda row: figures.index(row["Figure"]))
    seen = dict.fromkeys(["Figure", *(name for row in rows for name in row)])
    columns = sorted(seen, key=lambda name: name in LAST_COLUMNS and LAST_COLUMNS.index(name) + 1)
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
