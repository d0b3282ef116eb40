"""Which rows are held out, and whether a gain on them is more than noise."""

import math

import numpy as np

from fastlin._types import Array, Floats

FOLDS = 5
# Further folds are used while they are cheap, or while too few rows are held out and they are affordable.
# Their cost is the stored values times the scores, over all folds.
_CHEAP, _ENOUGH_HELD_ROWS, _AFFORDABLE = 1_000_000, 4_000, 30_000_000
# Errors that are near in time are correlated, so the standard error is taken over this many blocks of time.
_TIME_BLOCKS = 30


class HoldOut:
    """``is_held[split, row]`` is 1 or 0, and no row is held out twice. Errors in a cluster are correlated."""

    def __init__(self, is_held: Array, clusters: Array | None = None) -> None:
        self.is_held, self._clusters = is_held, clusters
        self.held = [np.flatnonzero(own == 1) for own in is_held]
        self.trained = [np.flatnonzero(own == 0) for own in is_held]

    def chance_gain(self, n_tried: float) -> float:
        """A gain in log-likelihood that the best of so many useless changes seldom reaches.

        A likelihood ratio passes t with a chance of 1 / t at most. Folds that train on each other's rows
        count each coincidence twice.
        """
        return (math.log(n_tried) + 2) * (1 + (len(self.held) - 1) / (FOLDS - 1))

    def standard_error(self, gains: Floats) -> float:
        """That of the sum of the rows' gains, which are 0 for rows that are never held out."""
        held = np.concatenate(self.held)
        deviations = gains[held] - gains[held].mean()
        if self._clusters is not None:
            deviations = np.bincount(self._clusters[held], deviations)
        return math.sqrt(np.square(deviations).sum())

    def is_gain(self, gains: Floats, least: float, errors: float) -> bool:
        """Whether the sum is above ``least``, and above so many standard errors."""
        return (total := float(gains.sum())) > least and total > errors * self.standard_error(gains)


def by_class(y: Array, n_values: int, copies: Array | None) -> HoldOut:
    """Random folds, each with its share of every class. Rows with one code in ``copies`` stay together."""
    labels = y if copies is None else y[np.unique(copies, return_index=True)[1]]
    order = np.random.default_rng(0).permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[order[labels[order].argsort(kind="stable")]] = np.arange(len(labels)) % FOLDS
    return HoldOut(_splits(folds if copies is None else folds[copies], n_values), copies)


def by_group(groups: Array, n_values: int) -> HoldOut:
    """Folds of whole groups, which are given as codes from 0. The largest are dealt out first."""
    sizes = np.bincount(groups)
    order = np.random.default_rng(0).permutation(len(sizes))
    fold_of = np.empty(len(sizes), np.intp)
    fold_of[order[np.argsort(-sizes[order], kind="stable")]] = (np.arange(len(sizes)) - 1) % FOLDS
    return HoldOut(_splits(fold_of[groups], n_values), groups)


def by_time(times: Floats) -> HoldOut:
    """The latest fifth of the rows, or as near to that as leaves equal times together."""
    distinct, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    later = counts[::-1].cumsum()[::-1]
    first = 1 + int(abs(later[1:] - len(times) / FOLDS).argmin())
    blocks = np.minimum(later, later[first]) * _TIME_BLOCKS // later[first]
    is_held = (times >= distinct[first]).astype(np.uint8)[None]
    # A few long periods would leave too few observations to estimate an error from.
    return HoldOut(is_held, blocks[moments] if 3 * (len(distinct) - first) >= _TIME_BLOCKS else None)


def _splits(folds: Array, n_values: int) -> Array:
    needed, cost = math.ceil(FOLDS * _ENOUGH_HELD_ROWS / len(folds)), max(n_values, 1)
    wanted = max(1, _CHEAP // cost, min(needed, _AFFORDABLE // cost))
    return (folds == np.flatnonzero(np.bincount(folds))[:wanted, None]).astype(np.uint8)
