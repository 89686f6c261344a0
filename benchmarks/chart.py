"""The README's bar chart."""

from statistics import median

from benchmarks.names import EMPTY, OURS
from benchmarks.report import number

WIDTH, LEFT, BAR, TOP, STEP = 720, 120, 520, 72, 30
# It paints its own background, because a page's theme need not be the system's.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --ours: #0969da; --peer: #8c959f; font: 14px sans-serif }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --ours: #4493f8; --peer: #6e7681 }
}
text { fill: var(--ink) } line { stroke: var(--ink) } .paper { fill: var(--paper) }
.ours { fill: var(--ours) } .peer { fill: var(--peer) } .limit { fill: none; stroke: var(--peer) }
"""


def draw(title, subtitle, samples):
    scale, height = BAR / max(map(max, samples.values())), TOP + STEP * len(samples) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}">',
        f"<title>{title}</title><style>{STYLE}</style>",
        f'<rect class="paper" width="{WIDTH}" height="{height}" rx="6"/>',
        f'<text x="16" y="28" font-size="17" font-weight="bold">{title}</text>',
        f'<text x="16" y="50" font-size="13">{subtitle}</text>',
    ]
    for row, name in enumerate(sorted(samples, key=lambda name: -median(samples[name]))):
        values, y = samples[name], TOP + STEP * row
        low, middle, high = (round(pick(values) * scale) for pick in (min, median, max))
        kind = {OURS: "ours", EMPTY: "limit"}.get(name, "peer")
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{name}</text>',
            f'<rect class="{kind}" x="{LEFT}" y="{y}" width="{middle}" height="20"/>',
            f'<line x1="{LEFT + low}" x2="{LEFT + high}" y1="{y + 10}" y2="{y + 10}"/>',
            f'<text x="{LEFT + high + 8}" y="{y + 15}">{number(median(values))}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
