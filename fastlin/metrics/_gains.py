"""The gains table: how many of the positives each slice of the ranking holds."""

from typing import Any, NamedTuple

import numpy as np

from fastlin._text import aligned
from fastlin._types import Floats, Input
from fastlin.metrics import _inputs
from fastlin.metrics._curves import top_weight
from fastlin.metrics._sorted import CumulativeCounts, SortedScores


class GainsTable(NamedTuple):
    """One entry for each bin, from the highest scores to the lowest. It prints as a table.

    Attributes
    ----------
    min_score : ndarray of shape (n_bins,)
        The lowest score in the bin.
    rows, positives : ndarray of shape (n_bins,)
        Numbers, or weights.
    rate, lift : ndarray of shape (n_bins,)
        The bin's share of positives, and that as a multiple of the share in all rows.
    cumulative_gain : ndarray of shape (n_bins,)
        The share of all positives that this bin and those above it hold.
    ks : ndarray of shape (n_bins,)
        That, less the same share of all negatives.
    """

    min_score: Floats
    rows: Floats
    positives: Floats
    rate: Floats
    lift: Floats
    cumulative_gain: Floats
    ks: Floats

    def __repr__(self) -> str:
        count = "{:,.1f}" if 1 <= self.rows[0] < 1e12 else "{:.3g}"
        formats = "{:.4g}", count, count, "{:.2%}", "{:.2f}", "{:.1%}", "{:z.3f}"
        lines = [
            [str(k + 1), *map(str.format, formats, row)] for k, row in enumerate(zip(*self, strict=True))
        ]
        titles = ["bin", "min score", "rows", "positives", "rate", "lift", "cumulative gain", "KS"]
        return "\n".join(aligned([titles, *lines]))


def gains_table(
    y_true: Input, y_score: Input, *, n_bins: int = 10, pos_label: Any = None, sample_weight: Input = None
) -> GainsTable:
    """Positives, lift, cumulative gain and KS in each of some equal slices of the rows, best scores first.

    Rows of one score that straddle an edge are shared between the bins in proportion, as a random order would
    share them on average. So the order of the rows does not matter, and counts may be fractions.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `precision_recall_curve`.
    n_bins : int, default=10
        Each has the same number, or weight, of rows.
    """
    return gains(
        SortedScores.of(_inputs.binary_problem(y_true, y_score, pos_label, sample_weight)).counts, n_bins
    )


def gains(counts: CumulativeCounts, n_bins: int) -> GainsTable:
    n_bins = _inputs.check_count("n_bins", n_bins, 1)
    n_positives, n_negatives = counts.tp[-1], counts.fp[-1]
    if not (n_positives and n_negatives):
        _inputs.warn_undefined(
            "Only one class is present in y_true, so parts of the gains table are NaN. Include both classes."
        )
    total = n_positives + n_negatives
    edges = np.linspace(0, total, n_bins + 1)[1:]
    found = np.array([top_weight(counts, edge)[0] for edge in edges])
    # Rounding in a sum of weights must not carry an edge over to the next score.
    min_score = np.array([top_weight(counts, edge * (1 - 1e-12))[1] for edge in edges])
    rows, positives = np.full(n_bins, total / n_bins), np.diff(found, prepend=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        rate, gain = positives / rows, found / n_positives
        ks = gain - (edges - found) / n_negatives if n_negatives else np.full(n_bins, np.nan)
        return GainsTable(min_score, rows, positives, rate, rate / (n_positives / total), gain, ks)
