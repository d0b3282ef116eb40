"""Which rows train and which test."""

import numbers
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.classes import encode
from fastlin._data.memory.views import view_rows
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_labels, frozen
from fastlin._kernels.jit import filters_lock
from fastlin._kernels.shuffle import fill_permutation
from fastlin._runtime.threads import parallel_map
from fastlin._runtime.warn import warn
from fastlin._types import Array, Input, Integers
from fastlin.metrics._inputs import check_count

# With more groups than this, one sort beats a scan for each.
_MOST_SCANS = 12


class Split(NamedTuple):
    train: Integers | None  # None: every row that is not tested, in order
    test: Integers

    def train_rows(self, n_rows: int) -> Integers:
        return _others(self.test, n_rows) if self.train is None else self.train

    def train_counts(self, n_rows: int) -> Array:
        """How many times each row is trained on, as float64."""
        if self.train is not None:
            return np.bincount(self.train, minlength=n_rows).astype(np.float64)
        counts = np.ones(n_rows)
        counts[self.test] = 0
        return counts


def training_fold(data: TrainingSet, split: Split) -> TrainingSet:
    """The rows to train on: the others get weight 0, unless most rows would then be read for nothing."""
    source = data.source
    if split.train is not None and 2 * len(split.train) < source.n_rows:
        source = replace(source.select(split.train), table=view_rows(source.table, split.train))
    else:
        counts = split.train_counts(source.n_rows)
        source = replace(source, weight=frozen(counts if source.weight is None else counts * source.weight))
    rows = replace(data, source=source)
    if not rows.class_totals.any():
        raise ValueError("A training set of cv has only rows of weight 0. Drop those rows, or change cv.")
    return rows


# A single split, or several that test each row exactly once and train on all the others.
Round = list[Split]


def members(codes: Array, n_codes: int) -> list[Integers]:
    """The rows that have each code, in order."""
    if n_codes <= _MOST_SCANS:
        return parallel_map(lambda code: np.flatnonzero(codes == code), range(n_codes))
    order = np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable")
    return np.split(order, np.bincount(codes, minlength=n_codes).cumsum()[:-1])


def stratified_folds(codes: Array, n_classes: int, k: int, seed: int | None) -> Round:
    """Without a seed, these are the folds of scikit-learn's ``StratifiedKFold``."""
    by_class = sorted(members(codes, n_classes), key=lambda rows: rows[0])
    sizes = [len(rows) for rows in by_class]
    if k > max(sizes):
        raise ValueError(
            f"n_splits={k} cannot be greater than the number of members in each class: the largest has "
            f"{max(sizes)} (n_samples={len(codes)}). Lower cv, or pass KFold or LeaveOneOut."
        )
    if k > min(sizes):
        warn(f"The least populated class in y has only {min(sizes)} rows, so some of the {k} folds lack it.")
    folds = np.arange(k, dtype=np.min_scalar_type(k))
    fold_of_row, dealt = np.empty(len(codes), folds.dtype), 0
    for rows in by_class:
        # Each class's spare rows go to the folds after those that took the last class's.
        shares = len(rows) // k + ((np.arange(k) - dealt) % k < len(rows) % k)
        assigned = folds.repeat(shares)
        fold_of_row[rows] = assigned if seed is None else assigned[_permutation(len(rows), seed + dealt)]
        dealt += len(rows)
    return [Split(None, test) for test in members(fold_of_row, k)]


def _permutation(n: int, seed: int) -> Integers:
    order = np.empty(n, np.intp)
    fill_permutation(order, seed)
    return order


def fold_rounds(
    cv: Any, X: Input, labels: Array, codes: Array, n_classes: int, groups: Input, seed: int | None = None
) -> Iterator[Round]:
    """The splits that ``cv`` stands for: a number of folds, a splitter, or pairs of row numbers."""
    cv = 5 if cv is None else cv
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        check_count("cv, if it is not a splitter or a list of (train, test) pairs,", cv, 2)
        if groups is None:
            return iter([stratified_folds(codes, n_classes, int(cv), seed)])
        from sklearn.model_selection import StratifiedGroupKFold

        cv = StratifiedGroupKFold(cv, shuffle=seed is not None, random_state=seed)
    if not hasattr(cv, "split"):
        if groups is not None:
            raise ValueError("groups has no effect on a list of splits. Leave it out, or pass a splitter.")
        return _in_rounds(cv, len(codes))
    return _in_rounds(_splits_of(cv, X, labels, *([] if groups is None else [groups])), len(codes))


def _splits_of(splitter: Any, *data: Input) -> Iterator[Any]:
    """scikit-learn's splitters swap the warning filters while they check their input."""
    lock = filters_lock if type(splitter).__module__.startswith("sklearn.") else nullcontext()
    with lock:
        pairs = iter(splitter.split(*data))
        first = list(islice(pairs, 1))
    return chain(first, pairs)


def _in_rounds(pairs: Iterable[Any], n_rows: int) -> Iterator[Round]:
    """Find the runs of splits that are k-fold partitions."""
    pending: list[Split] = []
    tested, number = np.zeros(n_rows, bool), -1
    for number, pair in enumerate(pairs):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"Split {number} of cv is not a pair. Give (train rows, test rows).")
        train, test = (_row_numbers(rows, n_rows, number) for rows in pair)
        is_fold = len(train) + len(test) == n_rows and np.array_equal(train, _others(test, n_rows))
        if pending and (not is_fold or tested[test].any()):
            yield from ([split] for split in pending)
            pending, tested[:] = [], False
        if not is_fold:
            yield [Split(train, test)]
            continue
        pending.append(Split(None, test))
        tested[test] = True
        if tested.all():
            yield pending
            pending, tested[:] = [], False
    if number < 0:
        raise ValueError("cv gave no splits. If it is a generator, it may be used up: pass a list.")
    yield from ([split] for split in pending)


def _row_numbers(given: Any, n_rows: int, number: int) -> Integers:
    rows = np.asarray(given)
    if rows.dtype.kind == "b" and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise ValueError(f"Split {number} of cv has no rows on one side. Give it rows to train and to test.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < -n_rows or rows.max() >= n_rows:
        raise ValueError(
            f"Split {number} of cv does not fit the {n_rows} rows of X. Give row numbers from 0 to "
            f"{n_rows - 1}, or one bool for each row."
        )
    rows = rows.astype(np.intp)
    rows[rows < 0] += n_rows
    return rows


def _others(rows: Integers, n_rows: int) -> Integers:
    left = np.ones(n_rows, bool)
    left[rows] = False
    return np.flatnonzero(left)


class SamplingUnits:
    """What is drawn at random: rows within each class, or else whole groups."""

    def __init__(self, codes: Array, n_classes: int, groups: Input) -> None:
        self._n_rows, self._group_of_row = len(codes), None
        if groups is None:
            self._strata = members(codes, n_classes)
        else:
            groups = as_labels(groups, "groups")
            if groups.shape != codes.shape:
                raise ValueError(f"groups has shape {groups.shape}. Give one for each of {len(codes)} rows.")
            names, self._group_of_row = encode(groups)
            self._strata = [np.arange(len(names))]
        self._sizes = np.array([len(stratum) for stratum in self._strata])
        if self._sizes.max() < 2:
            needed = "a class with 2 rows" if groups is None else "2 groups"
            raise ValueError(f"Nothing can be left out for testing: that takes at least {needed}.")

    def held_out(self, test_size: Any, rng: np.random.Generator) -> Split:
        shares = self._test_shares(test_size, rng)
        drawn = [rng.choice(s, n, replace=False) for s, n in zip(self._strata, shares, strict=True)]
        return Split(None, np.flatnonzero(self._row_counts(np.concatenate(drawn))))

    def _test_shares(self, test_size: Any, rng: np.random.Generator) -> Integers:
        """In proportion, by the largest remainders; each class keeps a row to train on."""
        total, most = int(self._sizes.sum()), int((self._sizes - 1).sum())
        if isinstance(test_size, numbers.Real) and 0 < float(test_size) < 1:
            wanted = max(int(np.ceil(round(float(test_size) * total, 6))), 1)
        else:
            check_count("test_size, if it is not a share between 0 and 1,", test_size, 1)
            wanted = int(test_size)
        if wanted > most:
            raise ValueError(
                f"test_size={test_size} leaves too little to train on: at most {most} of {total} can be "
                "held out. Lower it."
            )
        exact = self._sizes * wanted / total
        shares = exact.astype(np.intp)
        while (missing := wanted - shares.sum()) > 0:
            candidates = rng.permutation(np.flatnonzero(shares < self._sizes - 1))
            shares[candidates[np.argsort((shares - exact)[candidates], kind="stable")[:missing]]] += 1
        return shares

    def resampled(self, rng: np.random.Generator) -> Split:
        """A draw with replacement, and the rows that it missed. One that misses none is drawn again."""
        while True:
            counts = self._row_counts(np.concatenate([rng.choice(s, len(s)) for s in self._strata]))
            if not counts.all():
                return Split(np.arange(self._n_rows).repeat(counts), np.flatnonzero(counts == 0))

    def _row_counts(self, drawn: Integers) -> Integers:
        counts = np.bincount(drawn, minlength=self._sizes.sum())
        return counts if self._group_of_row is None else counts[self._group_of_row]
