"""Scores sorted once, ready for every question about thresholds."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.vectors import as_floats
from fastlin._store.pickles import restored, versioned
from fastlin._types import Input
from fastlin.metrics import _areas, _curves, _gains, _inputs, _intervals
from fastlin.metrics._inputs import check_number
from fastlin.metrics._sorted import CumulativeCounts, Order, SortedScores


class OperatingPoint(NamedTuple):
    """The weight of each outcome when ``y_score >= threshold`` is predicted positive.

    Attributes
    ----------
    threshold, tp, fp, fn, tn : float or ndarray
    """

    threshold: Any
    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @property
    def precision(self) -> Any:
        """tp / (tp + fp); NaN if nothing is predicted positive."""
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> Any:
        """tp / (tp + fn)."""
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def false_positive_rate(self) -> Any:
        """fp / (fp + tn)."""
        return _ratio(self.fp, self.fp + self.tn)

    def fbeta(self, beta: float = 1.0) -> Any:
        """The F-score that values recall ``beta`` times as much as precision.

        Parameters
        ----------
        beta : float, default=1.0
            How many times more recall matters than precision.
        """
        return _ratio((1 + beta**2) * self.tp, (1 + beta**2) * self.tp + beta**2 * self.fn + self.fp)


def _ratio(part: Any, whole: Any) -> Any:
    with np.errstate(invalid="ignore"):
        ratio = np.divide(part, whole)
    return ratio if ratio.ndim else float(ratio)


class Ranking:
    """Sort the scores once, then read off areas, curves, thresholds and intervals.

    A threshold ``t`` predicts positive where ``y_score >= t``. The object keeps no reference to its input.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional
    pos_label : label, optional
        Needed unless the labels are 0 and 1, or -1 and 1. All other classes are negative.

    Examples
    --------
    >>> ranking = Ranking([0, 1, 0, 1], [0.1, 0.35, 0.4, 0.8])
    >>> ranking.roc_auc(), ranking.best_fbeta().threshold
    (0.75, 0.35)
    """

    def __init__(
        self, y_true: Input, y_score: Input, sample_weight: Input = None, *, pos_label: Any = None
    ) -> None:
        data = _inputs.binary_problem(y_true, y_score, pos_label, sample_weight)
        self._sorted, self._score_type = SortedScores.of(data), data.scores.dtype

    @property
    def positives(self) -> float:
        """The number, or weight, of positive rows."""
        return self._sorted.positives

    @property
    def negatives(self) -> float:
        """The number, or weight, of negative rows."""
        return self._sorted.negatives

    def __repr__(self) -> str:
        ranked = self._sorted
        return (
            f"<Ranking of {len(ranked.order.items):,} rows, {ranked.n_distinct:,} distinct scores, "
            f"{self.positives / (self.positives + self.negatives):.2%} positive: "
            f"ROC AUC {ranked.roc_auc():.4f}, average precision {ranked.average_precision():.4f}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        ranked = self._sorted
        return versioned(
            vars(self),
            ("_sorted", "_score_type"),
            items=ranked.order.items,
            edges=ranked.order.edges,
            first_below_zero=ranked.order.first_below_zero,
            weight=ranked.weight,
            levels=ranked.levels,
            score_dtype=self._score_type,
        )

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        state = restored(self, pickled)
        order = Order(state["items"], state["edges"], state["first_below_zero"])
        self._sorted = SortedScores(order, state["weight"], state["levels"])
        self._score_type = state["score_dtype"]

    def roc_auc(self, max_fpr: float | None = None) -> float:
        """The area under the ROC curve, as `roc_auc_score` gives it.

        Parameters
        ----------
        max_fpr
            As in `roc_auc_score`.
        """
        return _areas.defined(_areas.roc_area(self._sorted, _areas.checked_max_fpr(max_fpr)), roc=True)

    def average_precision(self) -> float:
        """The mean precision at the positives' scores, as `average_precision_score` gives it."""
        return _areas.defined(self._sorted.average_precision(), roc=False)

    def precision_recall_curve(self, *, drop_intermediate: bool = False) -> _curves.Curve:
        """Precision, recall and their ascending thresholds.

        Parameters
        ----------
        drop_intermediate
            As in `fastlin.metrics.precision_recall_curve`.
        """
        return _curves.precision_recall_points(self._sorted.new_counts(), drop_intermediate)

    def roc_curve(self, *, drop_intermediate: bool = True) -> _curves.Curve:
        """False and true positive rates, and their descending thresholds.

        Parameters
        ----------
        drop_intermediate
            As in `fastlin.metrics.roc_curve`.
        """
        return _curves.roc_points(self._sorted.new_counts(), drop_intermediate)

    def det_curve(self, *, drop_intermediate: bool = False) -> _curves.Curve:
        """False positive and false negative rates, and their ascending thresholds.

        Parameters
        ----------
        drop_intermediate
            As in `fastlin.metrics.det_curve`.
        """
        return _curves.det_points(self._sorted.counts, drop_intermediate)

    def break_even_point(self) -> float:
        """Precision where it equals recall, as `fastlin.metrics.break_even_point` gives it."""
        return _curves.break_even(self._sorted.counts)[0]

    def break_even_threshold(self) -> float:
        """The highest threshold that predicts at least as much weight positive as there truly is."""
        return _curves.break_even(self._sorted.counts)[1]

    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the largest gap, either way, between the two positive rates."""
        from fastlin._kernels import sweeps

        if not (self.positives and self.negatives):
            _inputs.warn_undefined("Only one class is present in y_true, so KS is NaN. Include both classes.")
            return np.nan
        _, tp, fp = self._sorted.counts
        ends = (sweeps.best_linear(tp, fp, sign / self.positives, -sign / self.negatives) for sign in (1, -1))
        return float(max(abs(tp[i] / self.positives - fp[i] / self.negatives) for i in ends))

    def precision_at(self, k: float) -> float:
        """Precision among the top ``k`` rows (or units of weight), expected under a random order of ties.

        Parameters
        ----------
        k : float
            At most the number (or weight) of all rows. It is no share: for the top tenth, pass n / 10.
        """
        total = self.positives + self.negatives
        # The caller's own sum of the weights may round differently.
        k = min(check_number("k", k, 0, total * (1 + 1e-12), "(]"), total)
        if k < min(total / len(self._sorted.order.items), 1):
            raise ValueError(
                f"k counts rows (or units of weight), so k={k:g} is less than one row. For the top "
                f"{100 * k:g}% of these rows, pass k={k * total:.12g}."
            )
        return _curves.top_weight(self._sorted.counts, k)[0] / k

    def lift_at(self, k: float) -> float:
        """`precision_at` as a multiple of the share of positives in all rows.

        Parameters
        ----------
        k : float
            At most the number (or weight) of all rows. It is no share: for the top tenth, pass n / 10.
        """
        self._counts_with_positives("lift")
        return self.precision_at(k) / (self.positives / (self.positives + self.negatives))

    def gains_table(self, n_bins: int = 10) -> _gains.GainsTable:
        """Lift, cumulative gain and KS by slices of the rows, as `fastlin.metrics.gains_table` gives them.

        Parameters
        ----------
        n_bins : int, default=10
        """
        return _gains.gains(self._sorted.counts, n_bins)

    def counts_at(self, threshold: Input) -> OperatingPoint:
        """The outcomes at any threshold; an array of thresholds gives arrays.

        Parameters
        ----------
        threshold : float or array-like
        """
        cuts, thresholds = as_floats(threshold, "threshold"), self._sorted.counts.thresholds
        if np.isnan(cuts).any():
            raise ValueError("threshold is NaN or missing. Give a number; infinity is allowed.")
        compared = cuts
        if type(threshold) in (int, float) and self._score_type.kind == "f":
            # As in y_score >= 0.7, where NumPy rounds a Python number to the type of the scores.
            with np.errstate(over="ignore"):
                compared = cuts.astype(self._score_type).astype(np.float64)
        point = self._point(len(thresholds) - 1 - np.searchsorted(thresholds[::-1], compared))
        return point._replace(threshold=cuts.copy() if cuts.ndim else float(cuts))

    def best_fbeta(self, beta: float = 1.0) -> OperatingPoint:
        """The point with the highest F-beta; of equally good thresholds, the highest.

        Parameters
        ----------
        beta : float, default=1.0
            How many times more recall matters than precision.
        """
        from fastlin._kernels import sweeps

        _, tp, fp = self._counts_with_positives("F-beta")
        return self._point(sweeps.best_fbeta(tp, fp, check_number("beta", beta, 0, 1e100) ** 2))

    def lowest_cost(self, cost: Input) -> OperatingPoint:
        """The point with the lowest total cost; its threshold is infinity if no positive is worth calling.

        Parameters
        ----------
        cost : array-like of shape (2, 2)
            The cost of each outcome, laid out as a confusion matrix: ``[[tn, fp], [fn, tp]]``.
        """
        from fastlin._kernels import sweeps

        matrix = as_floats(cost, "cost")
        if matrix.shape != (2, 2) or not np.isfinite(matrix).all():
            raise ValueError(f"cost must be a finite 2 x 2 matrix [[tn, fp], [fn, tp]]; got {cost!r}.")
        _, tp, fp = self._sorted.counts
        return self._point(
            sweeps.best_linear(tp, fp, matrix[1, 0] - matrix[1, 1], matrix[0, 0] - matrix[0, 1])
        )

    def best_recall(self, min_precision: float) -> OperatingPoint:
        """The point with the highest recall among those with a precision of ``min_precision`` or more.

        Parameters
        ----------
        min_precision : float
            From 0 to 1. If no threshold reaches it, that is an error.
        """
        from fastlin._kernels import sweeps

        _, tp, fp = self._counts_with_positives("recall")
        best = sweeps.best_recall(tp, fp, check_number("min_precision", min_precision, 0, 1))
        if best < 0:
            raise ValueError(
                f"No threshold reaches min_precision={min_precision}: the highest precision is "
                f"{self.best_precision(0).precision:.6g}. Lower the floor."
            )
        return self._point(best)

    def best_precision(self, min_recall: float) -> OperatingPoint:
        """The point with the highest precision among those with a recall of ``min_recall`` or more.

        Parameters
        ----------
        min_recall : float
            From 0 to 1.
        """
        from fastlin._kernels import sweeps

        _, tp, fp = self._counts_with_positives("recall")
        return self._point(sweeps.best_precision(tp, fp, check_number("min_recall", min_recall, 0, 1)))

    def roc_auc_interval(self, confidence: float = 0.95) -> _intervals.Interval:
        """ROC AUC with DeLong's confidence limits, as ``(estimate, low, high)``.

        Each row is one observation however much it weighs, so the weights' scale does not matter.

        Parameters
        ----------
        confidence : float, default=0.95
        """
        return _intervals.delong_interval(self._sorted, confidence)

    def bootstrap(
        self,
        metric: "str | Callable[[Ranking], float]" = "roc_auc",
        *,
        n_resamples: int = 1000,
        confidence: float = 0.95,
        stratified: bool = False,
        random_state: Any = None,
    ) -> _intervals.Interval:
        """Any metric with its percentile bootstrap limits, as ``(estimate, low, high)``, with no new sort.

        Parameters
        ----------
        metric : str or callable
            "roc_auc", "average_precision", "break_even_point", "ks", or a function from a `Ranking` to a
            number, such as ``lambda r: r.precision_at(100)``. Several threads may call it at once.
        n_resamples : int
            Rows are drawn with their weights. A resample that lacks a class is drawn again.
        confidence : float
        stratified : bool
            Keep the number of rows of each class fixed, as a case-control design does.
        random_state : int or numpy.random.Generator, optional
        """
        if not callable(metric):
            _inputs.check_option("metric", metric, ("roc_auc", "average_precision", "break_even_point", "ks"))
        function = metric if callable(metric) else methodcaller(metric)

        def measure(ranked: SortedScores) -> float:
            resample = object.__new__(Ranking)
            resample._sorted, resample._score_type = ranked, self._score_type
            return float(function(resample))

        return _intervals.bootstrap_interval(
            self._sorted, measure, n_resamples, confidence, stratified, random_state
        )

    def _counts_with_positives(self, measure: str) -> CumulativeCounts:
        if not self.positives:
            raise ValueError(
                f"No positive class found in y_true, so {measure} is undefined. Check pos_label."
            )
        return self._sorted.counts

    def _point(self, place: Any) -> OperatingPoint:
        threshold, tp, fp = (
            column[place] if np.ndim(place) else column.item(place) for column in self._sorted.counts
        )
        return OperatingPoint(threshold, tp, fp, self.positives - tp, self.negatives - fp)
