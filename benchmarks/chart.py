"""The chart of fastlin's speed over the fastest peer's: each row that has a target, and each loss."""

from math import inf
from textwrap import shorten

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from benchmarks.tables import ratio_in, times

_AHEAD, _BEHIND, _FAINT = "#2b6cb0", "#c53030", "#555555"


def draw(standings, path):
    """Write the chart, and say whether there was anything to draw."""
    rows = [(case, row) for case, row in standings if 0 < ratio_in(row) < (inf if case.floor else 1)]
    if not rows:
        return False
    ratios = [ratio_in(row) for _, row in rows]
    figure = Figure(figsize=(12, 0.9 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.set_xscale("log")
    colours = [_AHEAD if ratio >= 1 else _BEHIND for ratio in ratios]
    axes.barh(range(len(rows)), [ratio - 1 for ratio in ratios], left=1, height=0.68, color=colours)
    for position, ratio in enumerate(ratios):
        axes.text(1.05 * max(ratio, 1), position, times(ratio), va="center", size=9, weight="bold")
    axes.axvline(1, color=_FAINT, linewidth=0.8)
    axes.set_xlim(min(1, 0.9 * min(ratios)), 3 * max(1, *ratios))
    axes.set_ylim(len(rows) - 0.5, -0.6)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}x"))
    names = [f"{shorten(case.title, 45, placeholder='…')}: {case.workload}" for case, _ in rows]
    axes.set_yticks(range(len(rows)), [name.replace("`", "") for name in names])
    axes.tick_params(labelsize=9, left=False)
    axes.spines[["left", "top", "right"]].set_visible(False)

    details = axes.secondary_yaxis("right")
    labels = [f"{row['fastlin']} vs {row['Its time']}, {row['Fastest peer']}" for _, row in rows]
    details.set_yticks(range(len(rows)), labels)
    details.tick_params(labelsize=8, labelcolor=_FAINT, right=False)
    details.spines["right"].set_visible(False)
    figure.suptitle("fastlin's speed over the fastest peer's (log scale)", size=12)
    # Fixed ids and no date: the file changes only when a figure does.
    with matplotlib.rc_context({"svg.hashsalt": "fastlin"}):
        figure.savefig(path, metadata={"Date": None})
    return True
