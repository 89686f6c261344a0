"""Figures, as they are saved and as they are shown."""

import json
from dataclasses import asdict, dataclass, field
from statistics import median

from benchmarks.names import OURS


@dataclass
class Figure:
    label: str
    samples: dict[str, list[float]]  # By contender: one for each turn.
    against: list[list[str]] = field(default_factory=list)  # Ours is set beside the best of each.
    more_is_better: bool = False

    def median(self, name):
        return median(self.samples[name])

    def best(self, names):
        return (max if self.more_is_better else min)(names, key=self.median)

    def rivals(self):
        return list(dict.fromkeys(map(self.best, self.against)))

    def ratios(self):
        """Our median as a multiple of each rival's, in bold where the rival is ahead."""
        texts = []
        for rival in self.rivals():
            text = f"{number(self.median(OURS) / self.median(rival))}x {rival}"
            texts.append(text if self.best([OURS, rival]) == OURS else f"**{text}**")
        return ", ".join(texts)


@dataclass
class Result:
    """One section on one database."""

    section: str
    database: str
    setting: str  # The machine, the versions and the size of the run.
    figures: list[Figure]

    def save(self, path):
        path.write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, path):
        saved = json.loads(path.read_text())
        return cls(**saved | {"figures": [Figure(**each) for each in saved["figures"]]})

    def table(self):
        names = list(dict.fromkeys(name for each in self.figures for name in each.samples))
        lines = [[f"On {self.database}", *names, "Ratio"], ["---"] * (len(names) + 2)]
        for figure in self.figures:
            cells = [spread(figure.samples[n]) if n in figure.samples else "" for n in names]
            lines.append([figure.label, *cells, figure.ratios()])
        if not any(figure.against for figure in self.figures):
            lines = [cells[:-1] for cells in lines]
        return markdown(lines)


def markdown(lines):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples):
    """The median, then the least and the most."""
    low, high = number(min(samples)), number(max(samples))
    return number(median(samples)) + (f" ({low}-{high})" if low != high else "")


def column(results, key):
    """One figure's samples, from turns that each gave several figures."""
    return {name: [turn[key] for turn in turns] for name, turns in results.items()}
