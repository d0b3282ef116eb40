"""The picture of one row's explanation."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlin.estimators.explanations.explanation import Explanation
from fastlin.plot._axes import GUIDE, axes, plain, sign_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_LINE = 40


def reasons(explanation: Explanation, *, n: int = 10, label: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw one row's way from the baseline to its score, a bar for each contribution, the greatest first.

    Parameters
    ----------
    explanation : Explanation
        Of one row, such as ``fastlin.explain(model, X)[0]``.
    n : int, default=10
        The contributions after the first n share one bar.
    label : label, optional
        With more than two classes, whose score. By default it is that of the prediction.
    ax : matplotlib.axes.Axes, optional
    """
    if not isinstance(explanation, Explanation):
        raise ValueError(
            f"explanation must be a result of fastlin.explain; got {type(explanation).__name__}."
        )
    if len(explanation) != 1:
        raise ValueError(f"The explanation has {len(explanation):,} rows. Choose one, as in explanation[0].")
    if not (isinstance(n, numbers.Integral) and n >= 1):
        raise ValueError(f"n must be an integer of 1 or more; got {n!r}.")
    title, whose, baseline, steps, score = explanation._account(n, label)
    ax, values = axes(ax), np.array([value for _, value in steps])
    ends, places = baseline + np.append(0, values.cumsum()), np.arange(len(values) + 2)
    bars = ax.barh(places[1:-1], values, 0.7, left=ends[:-1], color=sign_colours(values))
    ax.bar_label(bars, [f"{value:+.2f}" for value in values], padding=3, fontsize="small")
    ax.vlines(ends, places[:-1], places[1:], color="0.4", linewidth=0.7, zorder=0)
    ax.plot([baseline, score], places[[0, -1]], "o", color="0.2")
    texts = [
        f"Baseline, {baseline:+.2f}",
        *(plain(_folded(text)) for text, _ in steps),
        f"Score, {score:+.2f}",
    ]
    ax.set_yticks(places, texts, fontsize="small")
    ax.axvline(0, **GUIDE)
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    ax.yaxis.set_inverted(True)
    ax.set(title=plain(title), xlabel=f"Score for {plain(whose)}")
    return ax


def _folded(text: str) -> str:
    """A long cross on two lines, so that the bars keep their room."""
    head, joint, last = text.rpartition(" & ")
    return f"{head}\n& {last}" if joint and len(text) > _LONGEST_LINE else text
