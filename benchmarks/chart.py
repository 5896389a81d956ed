"""The core suite as a bar chart."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .race import Result

STYLE = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "wincli",  # the same figures give the same file
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
}
BAR = 0.38


def draw(results: Sequence[Result], path: Path) -> None:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7.5, 0.9 + 0.38 * len(results)), layout="constrained")
        axes = figure.subplots()
        rows = range(len(results))
        ours = [result.wincli for result in results]
        theirs = [result.peers[result.fastest] for result in results]

        bars = axes.barh([row - BAR / 2 for row in rows], ours, BAR, color="#1f6feb", label="wincli")
        axes.bar_label(bars, fmt="%.2f", padding=3, size=8)
        bars = axes.barh([row + BAR / 2 for row in rows], theirs, BAR, color="#b6bec8", label="fastest peer")
        labels = [f"{time:.2f}  {result.fastest}" for time, result in zip(theirs, results, strict=True)]
        axes.bar_label(bars, labels, padding=3, size=8, color="#57606a")

        axes.set_yticks(rows, [result.workload.title for result in results])
        axes.set_ylim(len(results) - 0.4, -0.6)
        axes.set_xlim(0, 1.4 * max(ours + theirs))  # room for the labels
        axes.set_xlabel("seconds, whole process, file to file (shorter is better)")
        axes.tick_params(left=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper right", frameon=False)
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
