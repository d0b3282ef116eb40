"""How sure a metric is, and whether one model beats another."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.dask.parts import DaskParts, any_dask, gathered
from fastlin._data.streams.parts import reduce_parts
from fastlin._data.vectors import as_floats, as_labels
from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs, _parts
from fastlin.metrics._shards import shards
from fastlin.metrics._sorted import SortedScores, sort

_DRAW_BLOCK = 1 << 14
_WORTH_THREADS = 1 << 14


class Interval(NamedTuple):
    """An estimate and its confidence limits.

    Attributes
    ----------
    estimate, low, high : float or ndarray
    """

    estimate: Any
    low: Any
    high: Any


class AucComparison(NamedTuple):
    """The first AUC minus the second, its confidence limits, its z statistic and two-sided p-value.

    Attributes
    ----------
    difference, low, high, statistic, pvalue : float
    """

    difference: float
    low: float
    high: float
    statistic: float
    pvalue: float


class ErrorComparison(NamedTuple):
    """The numbers of samples that only one model gets right, and the test of their equality.

    Attributes
    ----------
    only_a_right, only_b_right : int
    statistic, pvalue : float
    """

    only_a_right: int
    only_b_right: int
    statistic: float
    pvalue: float


def _tail(confidence: float) -> float:
    return (1 - _inputs.check_number("confidence", confidence, 0, 1, "()")) / 2


def _z(confidence: float) -> float:
    return -NormalDist().inv_cdf(_tail(confidence))


def wilson_interval(successes: Input, trials: Input, *, confidence: float = 0.95) -> Interval:
    """Wilson's score interval for a rate, such as accuracy, precision or recall.

    Parameters
    ----------
    successes, trials : number or array-like
        For recall, ``tp`` and ``tp + fn``. Arrays give an interval for each element.
    confidence : float
    """
    z, hits, n = _z(confidence), as_floats(successes, "successes"), as_floats(trials, "trials")
    if not (np.isfinite(n) & (n > 0) & (hits >= 0) & (hits <= n)).all():
        raise ValueError(
            f"A rate needs 0 <= successes <= trials and trials > 0; got {successes!r} of {trials!r}."
        )
    centre, reach = hits + z * z / 2, z * np.sqrt(hits * (1 - hits / n) + z * z / 4)
    low = np.where(hits == 0, 0.0, (centre - reach) / (n + z * z))
    high = np.where(hits == n, 1.0, (centre + reach) / (n + z * z))
    return Interval(*(value if value.ndim else float(value) for value in (hits / n, low, high)))


def _standard_error(placements: Floats, positive: Array, weight: Floats | None) -> float:
    """AUC is the mean placement of either class; its variance is the sum of the two means' variances."""
    variance = 0.0
    for side, name in ((positive, "positive"), (~positive, "negative")):
        rows = side if weight is None else side & (weight > 0)
        values = placements[rows]
        if (n := len(values)) < 2:
            raise ValueError(
                f"DeLong's method needs two or more rows of each class, but y_true has {n} {name}."
            )
        if weight is None:
            variance += values.var() / (n - 1)
        else:
            share = weight[rows]
            share /= share.sum()
            variance += np.square(share * (values - (share * values).sum())).sum() * n / (n - 1)
    return math.sqrt(variance)


def delong_interval(ranked: SortedScores, confidence: float) -> Interval:
    reach = _z(confidence) * _standard_error(ranked.placements(), ranked.order.is_positive(), ranked.weight)
    area = ranked.roc_auc()
    return Interval(area, max(area - reach, 0.0), min(area + reach, 1.0))


def delong_test(
    y_true: Input,
    score_a: Input,
    score_b: Input,
    *,
    pos_label: Any = None,
    sample_weight: Input = None,
    confidence: float = 0.95,
) -> AucComparison:
    """DeLong's paired test of whether two models have the same ROC AUC on the same samples.

    Parameters
    ----------
    y_true, score_a, score_b : array-like of shape (n_samples,)
    pos_label : label, optional
        Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        Each row is one observation however much it weighs, so the weights' scale does not matter.
    confidence : float

    Returns
    -------
    AucComparison
        ``difference`` (a minus b), its limits ``low`` and ``high``, ``statistic`` and ``pvalue``.
    """
    z = _z(confidence)
    if any_dask(y_true, score_a, score_b, sample_weight):
        y_true, score_a, score_b, sample_weight = gathered(
            y_true=y_true, score_a=score_a, score_b=score_b, sample_weight=sample_weight
        )
    first = _inputs.binary_problem(y_true, score_a, pos_label, sample_weight, "score_a")
    second = _inputs.scored(first.labels, first.pos_label, score_b, None, "score_b")
    numbers, areas, placements = np.arange(len(first.scores), dtype=np.int64), [], []
    for data in first, second:
        order, rows = sort(data, numbers)
        ranked = SortedScores(order, None if first.weight is None else first.weight[rows])
        areas.append(ranked.roc_auc())
        placements.append(_in_row_order(ranked.placements(), rows))
    error = _standard_error(placements[0] - placements[1], first.flags().view(bool), first.weight)
    difference = areas[0] - areas[1]
    statistic = difference / error if error else math.copysign(math.inf, difference) if difference else 0.0
    pvalue = math.erfc(abs(statistic) / math.sqrt(2))
    return AucComparison(difference, difference - z * error, difference + z * error, statistic, pvalue)


def _in_row_order(values: Floats, rows: Array) -> Floats:
    out = np.empty(len(rows))
    parallel_map(lambda part: out.__setitem__(rows[part], values[part]), shards(len(rows)))
    return out


def _alone_right(y_true: Input, pred_a: Input, pred_b: Input) -> tuple[int, int]:
    def checked(values: Input, name: str) -> Array:
        return as_labels(_inputs.require_vector(_inputs.per_row(values, name), name), name)

    true, right = checked(y_true, "y_true"), []
    for values, name in (pred_a, "pred_a"), (pred_b, "pred_b"):
        predicted = checked(values, name)
        _inputs.require_same_rows(true, predicted, "y_true", name)
        _inputs.require_same_kind(true, predicted, "y_true", name)
        right.append(true == predicted)
    return int(np.count_nonzero(right[0] > right[1])), int(np.count_nonzero(right[0] < right[1]))


def mcnemar_test(y_true: Input, pred_a: Input, pred_b: Input, *, exact: bool = True) -> ErrorComparison:
    """McNemar's test of whether two models have the same error rate on the same samples.

    Parameters
    ----------
    y_true, pred_a, pred_b : array-like of shape (n_samples,)
    exact : bool
        Use the binomial distribution; the statistic is the smaller count. If False, use chi-squared with a
        continuity correction.

    Returns
    -------
    ErrorComparison
        ``only_a_right``, ``only_b_right``, ``statistic`` and the two-sided ``pvalue``.
    """
    _inputs.check_option("exact", exact, (True, False))
    if any_dask(y_true, pred_a, pred_b):
        parts = DaskParts({"y_true": y_true, "pred_a": pred_a, "pred_b": pred_b}, keep=False)
        counts = reduce_parts(parts, lambda part: _alone_right(*part[:3]), np.add)
        a, b = map(int, _parts.require_rows(counts))
    else:
        a, b = _alone_right(y_true, pred_a, pred_b)
    if not exact:
        statistic = (abs(a - b) - 1) ** 2 / (a + b) if a != b else 0.0
        return ErrorComparison(a, b, statistic, math.erfc(math.sqrt(statistic / 2)))
    from scipy.special import betainc

    pvalue = min(2 * float(betainc(max(a, b), min(a, b) + 1, 0.5)), 1.0) if a != b else 1.0
    return ErrorComparison(a, b, float(min(a, b)), pvalue)


def bootstrap_interval(
    ranked: SortedScores,
    metric: Callable[[SortedScores], float],
    n_resamples: int,
    confidence: float,
    stratified: bool,
    random_state: Any,
) -> Interval:
    """A resample is the same sorted rows, each weighted by the number of times that it was drawn."""
    from fastlin._kernels import sweeps

    tail, n_resamples = _tail(confidence), _inputs.check_count("n_resamples", n_resamples, 2)
    _inputs.check_option("stratified", stratified, (True, False))
    if not (ranked.positives and ranked.negatives):
        raise ValueError(
            "Only one class is present in y_true, so there is nothing to resample. Include both."
        )
    positive = ranked.order.is_positive()
    present = np.ones(len(positive), bool) if ranked.weight is None else ranked.weight > 0
    strata = [
        np.flatnonzero(rows)
        for rows in ((present & positive, present & ~positive) if stratified else (present,))
    ]
    # Sharing the draws among blocks first keeps the random writes in the cache.
    blocks = [[rows[part] for part in shards(len(rows), _DRAW_BLOCK)] for rows in strata]

    def resample(seed: int) -> float:
        rng = np.random.default_rng(seed)
        while True:  # Both classes turn up in at least half of all resamples.
            weight = np.zeros(len(positive))
            for rows, own in zip(strata, blocks, strict=True):
                draws = rng.multinomial(len(rows), [len(block) / len(rows) for block in own])
                for block, n_draws in zip(own, draws, strict=True):
                    sweeps.add_draws(block, n_draws, int(rng.integers(2**63)), weight)
            if ranked.weight is not None:
                weight *= ranked.weight
            drawn = SortedScores(ranked.order, weight, ranked.levels)
            if drawn.positives and drawn.negatives:
                return metric(drawn)

    estimate = metric(ranked)
    if random_state is None:  # As in scikit-learn, np.random.seed then decides.
        random_state = np.random.randint(2**31 - 1)
    seeds = np.random.default_rng(random_state).integers(2**63, size=n_resamples).tolist()
    values = parallel_map(resample, seeds) if len(positive) > _WORTH_THREADS else list(map(resample, seeds))
    # Limits that are resampled values stay meaningful where the metric is infinite, as a threshold can be.
    low, high = np.quantile(values, tail, method="lower"), np.quantile(values, 1 - tail, method="higher")
    return Interval(estimate, float(low), float(high))
