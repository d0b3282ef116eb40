"""Sweeps over thresholds.

``tp`` and ``fp`` are the weights of each class at or above each threshold. Thresholds descend, and point 0
predicts no row positive. Where several points are best, the first wins.
"""

import numpy as np

from fastlin._kernels.jit import strict_kernel
from fastlin._kernels.shuffle import random_bits
from fastlin._types import Array, Floats


@strict_kernel
def precision_recall(
    tp: Floats, fp: Floats, positives: float, start: int, stop: int, precision: Floats, recall: Floats
) -> None:
    """Fill points start to stop and their mirror images, in reverse order; the output may be the input."""
    last = len(tp) - 1
    for i in range(start, stop):
        tp_high, fp_high, tp_low, fp_low = tp[i], fp[i], tp[last - i], fp[last - i]
        precision[i], recall[i] = tp_low / (tp_low + fp_low), tp_low / positives
        precision[last - i], recall[last - i] = tp_high / (tp_high + fp_high), tp_high / positives


@strict_kernel
def mark_bends(tp: Floats, fp: Floats, keep: Array) -> None:
    """Mark the inner points where the step in differs from the step out."""
    for i in range(1, len(tp) - 1):
        keep[i] = (tp[i + 1] - tp[i] != tp[i] - tp[i - 1]) | (fp[i + 1] - fp[i] != fp[i] - fp[i - 1])


@strict_kernel
def mark_gains(tp: Floats, keep: Array) -> None:
    """Mark the inner points next to a change in recall."""
    for i in range(1, len(tp) - 1):
        keep[i] = tp[i + 1] != tp[i - 1]


@strict_kernel
def best_fbeta(tp: Floats, fp: Floats, beta_squared: float) -> int:
    """The point with the highest tp / (beta^2 P + tp + fp), which is F-beta up to a constant."""
    best, highest = 1, -1.0
    for i in range(1, len(tp)):
        value = tp[i] / (beta_squared * tp[-1] + tp[i] + fp[i])
        if value > highest:
            best, highest = i, value
    return best


@strict_kernel
def best_linear(tp: Floats, fp: Floats, per_tp: float, per_fp: float) -> int:
    """The point with the highest per_tp * tp + per_fp * fp."""
    best, highest = 0, 0.0
    for i in range(1, len(tp)):
        value = per_tp * tp[i] + per_fp * fp[i]
        if value > highest:
            best, highest = i, value
    return best


@strict_kernel
def best_recall(tp: Floats, fp: Floats, min_precision: float) -> int:
    """The point with the most true positives among those precise enough; -1 if there is none."""
    best, highest = -1, -1.0
    for i in range(1, len(tp)):
        if tp[i] / (tp[i] + fp[i]) >= min_precision and tp[i] > highest:
            best, highest = i, tp[i]
    return best


@strict_kernel
def best_precision(tp: Floats, fp: Floats, min_recall: float) -> int:
    """The most precise point with enough recall. A tie goes to the last, which has more recall."""
    best, highest = len(tp) - 1, -1.0
    for i in range(1, len(tp)):
        value = tp[i] / (tp[i] + fp[i])
        if tp[i] / tp[-1] >= min_recall and value >= highest:
            best, highest = i, value
    return best


@strict_kernel
def add_draws(rows: Array, n_draws: int, seed: int, times_drawn: Floats) -> None:
    """Draw from fewer than 2^24 rows with replacement."""
    for draw in range(n_draws):
        z = random_bits(seed, draw)
        times_drawn[rows[((z >> np.uint64(24)) * np.uint64(len(rows))) >> np.uint64(40)]] += 1
