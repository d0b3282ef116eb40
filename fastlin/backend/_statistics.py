"""Public statistics: plain arrays, filled by the passes that the estimators run."""

import numbers
from typing import Any, Self

import numpy as np

from fastlin._data.classes import encode_as, label_column
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.vectors import as_array, as_labels, as_row_values, as_weights
from fastlin._runtime.blas import serial_blas
from fastlin._stats.counts import FeatureCounts
from fastlin._stats.moments import ColumnMoments, ScatterMoments
from fastlin._store.pickles import public
from fastlin._types import Array, Floats, Input

# What a statistic holds of its rows, by the name of the attribute.
Totals = dict[str, Any]


def sorted_classes(classes: Input) -> Array:
    labels = as_labels(classes, "classes")
    if labels.ndim != 1 or not len(labels):
        raise ValueError(f"classes must list every label, in a flat list; got {classes!r}.")
    return np.unique(labels)


def codes_among(y: Input, n_rows: int, classes: Array) -> Array:
    return encode_as(label_column(y, n_rows), classes, "`classes`")


def _has_no_rows(X: Input) -> bool:
    if isinstance(X, list | tuple):
        return not X
    shape = X.shape if hasattr(X, "shape") else as_array(X, "X").shape
    return tuple(shape[:1]) == (0,)


class StatisticBase:
    """What the statistics share. A subclass supplies ``_summarise``, and ``_combined`` unless it adds."""

    classes: Array
    n_features: int
    feature_names: Array | None
    weight: Floats

    # The attributes that two statistics must share to merge, and those that hold their totals.
    _SETTINGS: tuple[str, ...] = ("classes", "n_features")
    _TOTALS: tuple[str, ...]

    def __init__(self, classes: Input, n_features: int) -> None:
        if not isinstance(n_features, numbers.Integral) or n_features < 1:
            raise ValueError(f"n_features must be an integer of 1 or more; got {n_features!r}.")
        self.classes, self.n_features, self.feature_names = sorted_classes(classes), int(n_features), None
        self.weight = np.zeros(len(self.classes))

    def update(self, X: Input, y: Input, sample_weight: Input = None) -> Self:
        """Add some rows, which may be none, or lack any class. After an error, nothing has changed.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Labels among ``classes``.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of zero or more.

        Returns
        -------
        self
        """
        if _has_no_rows(X):
            label_column(y, 0)
            return self
        table = as_table(X)
        n, d = table.shape
        if d != self.n_features:
            raise ValueError(f"X has {d} columns, but n_features is {self.n_features}. Give the same ones.")
        codes = codes_among(y, n, self.classes)
        weight = None if sample_weight is None else as_row_values(sample_weight, n, "sample_weight")
        if weight is None or weight.any():
            with serial_blas:
                self._add(self._summarise(ResidentSource(table, codes, as_weights(weight, n))), table.names)
        return self

    def merge(self, other: Self) -> Self:
        """Add the rows that ``other`` has seen, in place. ``other`` stays as it is.

        Parameters
        ----------
        other : the same kind of statistic, made with the same arguments

        Returns
        -------
        self
        """
        if type(other) is not type(self):
            raise ValueError(f"A {type(self).__name__} merges only with its own kind; got {other!r}.")
        for name in self._SETTINGS:
            if not np.array_equal(getattr(self, name), getattr(other, name)):
                raise ValueError(f"These statistics differ in {name}. Make both with the same arguments.")
        with serial_blas:
            self._add({name: getattr(other, name) for name in self._TOTALS}, other.feature_names)
        return self

    def _add(self, totals: Totals, names: Array | None) -> None:
        known = self.feature_names
        if names is not None and known is not None and list(names) != list(known):
            raise ValueError(
                f"The columns are {list(names)}, but were {list(known)}. Give them in one order."
            )
        with np.errstate(invalid="ignore", over="ignore"):
            combined = self._combined(totals)
        if not all(np.isfinite(total).all() for total in combined.values()):
            raise ValueError("X or the weights hold values so large that sums overflow. Rescale them.")
        vars(self).update(combined, feature_names=names if known is None else known)

    def _summarise(self, source: ResidentSource) -> Totals:
        raise NotImplementedError

    def _combined(self, totals: Totals) -> Totals:
        """New arrays: the caller may still hold the old ones."""
        return {name: getattr(self, name) + totals[name] for name in self._TOTALS}


@public("fastlin.backend")
class ClassCounts(StatisticBase):
    """Each class's weight and column sums: the statistic of multinomial and Bernoulli naive Bayes.

    Parameters
    ----------
    classes : array-like
        Every label that may occur.
    n_features : int

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        Sorted, which is the order of the other arrays.
    weight : ndarray of shape (n_classes,)
    counts : ndarray of shape (n_classes, n_features)
        Weighted sums of X, which must be 0 or more.
    feature_names : ndarray or None
        The columns of the first data frame. Later ones must have the same.
    """

    _TOTALS = ("weight", "counts")

    def __init__(self, classes: Input, n_features: int) -> None:
        super().__init__(classes, n_features)
        self.counts: Floats = np.zeros((len(self.classes), self.n_features))

    def _summarise(self, source: ResidentSource) -> Totals:
        found = FeatureCounts.of(source, len(self.classes))
        return {"weight": found.weight, "counts": found.counts}


@public("fastlin.backend")
class ClassMoments(StatisticBase):
    """Each class's weight, mean and centred scatter: the statistic of the Gaussian and least-squares models.

    Parameters
    ----------
    classes : array-like
        Every label that may occur.
    n_features : int
    full : bool, default=False
        Whether to keep each class's whole scatter matrix, or its diagonal alone.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        Sorted, which is the order of the other arrays.
    weight : ndarray of shape (n_classes,)
    mean : ndarray of shape (n_classes, n_features)
        Zeros for a class without weight.
    scatter : ndarray of shape (n_classes, n_features) or (n_classes, n_features, n_features)
        Weighted sums of the products of deviations from the mean. Over ``weight``, they are (co)variances.
    feature_names : ndarray or None
        The columns of the first data frame. Later ones must have the same.
    """

    _SETTINGS = (*StatisticBase._SETTINGS, "full")
    _TOTALS = ("weight", "mean", "scatter")

    def __init__(self, classes: Input, n_features: int, *, full: bool = False) -> None:
        super().__init__(classes, n_features)
        self.full = bool(full)
        K, d = len(self.classes), self.n_features
        self.mean: Floats = np.zeros((K, d))
        self.scatter: Floats = np.zeros((K, d, d) if full else (K, d))

    @property
    def _kind(self) -> Any:
        return ScatterMoments if self.full else ColumnMoments

    def _summarise(self, source: ResidentSource) -> Totals:
        found = self._kind.of(source, len(self.classes))
        return {name: getattr(found, name) for name in self._TOTALS}

    def _combined(self, totals: Totals) -> Totals:
        ours, theirs = (self._kind(len(self.classes), 0) for _ in range(2))
        for name in self._TOTALS:
            setattr(ours, name, getattr(self, name).copy())
            setattr(theirs, name, totals[name])
        ours.merge(theirs)
        return {name: getattr(ours, name) for name in self._TOTALS}
