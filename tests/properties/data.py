"""Awkward data on which the properties must still hold.

Hypothesis draws, and shrinks, a short description; a seeded generator fills in the numbers.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

_FEW_ROWS = st.integers(12, 90)
# Hypothesis mixes constants from the source into wider ranges, so any edit would change the seeded examples.
seeds = st.tuples(*[st.integers(0, 99)] * 3)
generators = seeds.map(np.random.default_rng)

SPELLINGS = {
    "strings": np.array(["", "10", "9", "B", "a", "é"]),
    "objects": np.array(["No", "Yes", "no", "no ", "yes", "字"], object),
    "signed": np.array([-128, -1, 1, 61, 64, 127], np.int8),
    "far apart": np.array([-(2**63), -70_000, 0, 2**53, 2**53 + 1, 2**63 - 1]),
    "unsigned": np.array([0, 1, 255, 2**63, 2**64 - 2, 2**64 - 1], np.uint64),
    "floats": np.array([-3.0, -1.0, 0.0, 1.0, 2.0, 1e9]),
    "bools": np.array([False, True]),
}


def spellings(draw, n_classes, in_order=False):
    """A label for each class code."""
    names = SPELLINGS[draw(st.sampled_from([k for k, v in SPELLINGS.items() if len(v) >= n_classes]))]
    chosen = draw(st.permutations(range(len(names))))[:n_classes]
    return names[sorted(chosen) if in_order else chosen]


def cuts(draw, n_rows, n_parts):
    """Consecutive runs of rows, none of them empty."""
    inner = draw(generators).choice(np.arange(1, n_rows), n_parts - 1, replace=False)
    return np.split(np.arange(n_rows), np.sort(inner))


def _untidy_csr(X):
    """Unsorted columns, stored zeros, and each value v stored twice, as 2 v and -v."""
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero((X != 0) | (rng.random(X.shape) < 0.1))
    values = np.r_[2 * X[rows, columns], -X[rows, columns]]
    order = np.lexsort([rng.random(len(values)), np.r_[rows, rows]])
    starts = np.searchsorted(rows, np.arange(len(X) + 1)) * 2
    indices = np.r_[columns, columns][order].astype(np.int32)
    return sp.csr_array((values[order], indices, starts.astype(np.int32)), shape=X.shape)


SPARSE_FORMS = {"untidy csr": _untidy_csr, "csr": sp.csr_matrix, "csc": sp.csc_array, "coo": sp.coo_array}
FORMS = {"dense": np.array, "fortran": np.asfortranarray, **SPARSE_FORMS}


def _labels(rng, n_rows, n_classes, is_skewed):
    """Each class has one of the first rows; if skewed, some have no other."""
    shares = rng.permutation(0.08 ** np.arange(n_classes)) if is_skewed else np.ones(n_classes)
    return np.r_[np.arange(n_classes), rng.choice(n_classes, n_rows - n_classes, p=shares / shares.sum())]


def _weights(rng, kind, is_vital, is_dyadic):
    if kind == "none":
        return None
    weight = 2.0 ** rng.integers(-2, 3, len(is_vital)) if is_dyadic else rng.uniform(0.2, 4, len(is_vital))
    return weight * (is_vital | (rng.random(len(weight)) < 0.4)) if kind == "zeros" else weight


def _arrangement(rng, y, is_sorted):
    """Sorted rows leave whole shards and batches without a class."""
    return np.argsort(y, kind="stable") if is_sorted else rng.permutation(len(y))


class Recipe(NamedTuple):
    """The training sets on which a model is defined."""

    values: tuple[str, ...] = ("real", "ties", "eighths")
    weights: tuple[str, ...] = ("zeros", "none", "positive")
    # So many classes get the corners of a simplex: they then have full rank, and no plane separates them.
    spanning: int = 0
    wide: bool = True
    repeats: bool = True  # Rows may recur under other labels.
    dyadic: bool = False  # Sums of weights are exact.
    gaps: bool = False  # The first column holds categories, and any column NaN.
    unlabelled: bool = False


@dataclass
class Training:
    X: np.ndarray
    y: np.ndarray  # class codes
    weight: np.ndarray | None
    is_vital: np.ndarray  # rows without which the recipe is not met
    is_unlabelled: np.ndarray
    queries: np.ndarray
    names: np.ndarray  # the label of each code
    rank: int  # Columns after these are copies or constants.

    @property
    def w(self):
        return np.ones(len(self.y)) if self.weight is None else self.weight

    @property
    def labels(self):
        labels = self.names[self.y]
        return (
            np.where(self.is_unlabelled, None, labels.astype(object)) if self.is_unlabelled.any() else labels
        )

    def take(self, rows):
        columns = {name: getattr(self, name) for name in ("X", "y", "weight", "is_vital", "is_unlabelled")}
        return replace(self, **{name: v[rows] for name, v in columns.items() if v is not None})

    def mapped(self, change):
        return replace(self, X=change(self.X), queries=change(self.queries))


def trainings(draw, recipe):
    """A training set of two classes, then one of more."""
    for n_classes in (st.just(2), st.integers(3, 4)):
        description = st.fixed_dictionaries(
            {
                "n_classes": n_classes,
                "n_rows": st.integers(8, 48),
                # Solvers change route beyond 256 and 512 columns.
                "rank": st.sampled_from([3, 1, 2, 5, *[30, 520] * recipe.wide]),
                "values": st.sampled_from(recipe.values),
                "weights": st.sampled_from(recipe.weights),
                "quirks": st.sets(st.sampled_from(QUIRKS)),
                "seed": seeds,
            }
        )
        yield training(recipe, **draw(description))


QUIRKS = ("rare class", "sorted", "mostly 0", "repeated rows", "copied column", "constant column", "0 column")


def training(recipe, n_classes, n_rows, rank, values, weights, quirks, seed):
    rng, n_queries = np.random.default_rng(seed), 4
    y = _labels(rng, n_rows + n_queries, n_classes, "rare class" in quirks)
    X = rng.standard_normal((len(y), rank)) + rng.standard_normal((n_classes, rank))[y]
    X = {"real": X, "eighths": np.round(8 * X) / 8, "ties": np.round(X), "counts": np.abs(X) // 0.7}[values]
    if "mostly 0" in quirks:
        X[n_classes:] *= rng.random(X[n_classes:].shape) < 0.15
    if "repeated rows" in quirks and recipe.repeats:
        X[n_rows // 2 : n_rows] = X[rng.integers(2, size=n_rows - n_rows // 2)]
    corners, spanning = 2 * np.eye(min(rank, 5) + 2, rank), min(recipe.spanning, n_classes)
    X, y = np.vstack([*[corners] * spanning, X]), np.r_[np.arange(spanning).repeat(len(corners)), y]
    is_vital = np.arange(len(y)) < spanning * len(corners) + n_classes
    if recipe.gaps:
        X[:, 0] = np.round(X[:, 0])
        X[(rng.random(X.shape) < 0.2) & ~is_vital[:, None]] = np.nan
    constant = {"real": 0.1, "eighths": 0.375}.get(values, 3.0)
    extras = {"copied column": X[:, -1], "constant column": constant, "0 column": 0.0}
    X = np.column_stack([X, *(np.broadcast_to(v, len(X)) for name, v in extras.items() if name in quirks)])
    weight = _weights(rng, weights, is_vital, recipe.dyadic)
    is_unlabelled = (rng.random(len(y)) < 0.5 * recipe.unlabelled) & ~is_vital
    whole = Training(X, y, weight, is_vital, is_unlabelled, X[-n_queries:], np.arange(n_classes), rank)
    return whole.take(_arrangement(rng, y[:-n_queries], "sorted" in quirks))


class Outputs(NamedTuple):
    """What a metric is given."""

    kind: str  # "labels", "scores" or "probabilities"
    classes: tuple[int, ...] = (2,)
    matrix: bool = False  # There is a column of output for each class.
    multilabel: bool = False
    weights: tuple[str, ...] = ("zeros", "none", "positive")
    dyadic: bool = False
    in_order: bool = False  # The sorted order of the labels has a meaning.


@dataclass
class Judged:
    y: np.ndarray
    out: np.ndarray
    rival: np.ndarray  # a second model's output
    group: np.ndarray
    weight: np.ndarray | None
    is_vital: np.ndarray
    names: np.ndarray
    spare: int | None = None  # the label of the next code, which no call lists

    @property
    def w(self):
        return np.ones(self.y.shape[0]) if self.weight is None else self.weight

    def take(self, rows):
        columns = {name: getattr(self, name) for name in ("y", "out", "rival", "group", "weight", "is_vital")}
        return replace(self, **{name: v[rows] for name, v in columns.items() if v is not None})


def judgements(draw, outputs, n_rows=_FEW_ROWS, levels=(3, None, 1, 20)):
    description = st.fixed_dictionaries(
        {
            "n_classes": st.sampled_from(outputs.classes),
            "n_rows": n_rows,
            "levels": st.sampled_from(levels),
            "weights": st.sampled_from(outputs.weights),
            "quirks": st.sets(st.sampled_from(["rare class", "sorted", "perfect", "backwards"])),
            "seed": seeds,
        }
    )
    return judgement(outputs, **draw(description))


def judgement(outputs, n_classes, n_rows, levels, weights, quirks, seed):
    rng = np.random.default_rng(seed)
    codes = np.r_[np.arange(n_classes), _labels(rng, n_rows - n_classes, n_classes, "rare class" in quirks)]
    is_vital = np.arange(n_rows) < 2 * n_classes
    truth = codes[:, None] == np.arange(n_classes)
    if outputs.multilabel:
        truth = truth ^ ((rng.random(truth.shape) < 0.3) & ~is_vital[:, None])

    def output(skill):
        scores = rng.standard_normal(truth.shape) + skill * (truth - 0.5)
        if outputs.kind == "labels":
            return (scores > 0).astype(int) if outputs.multilabel else scores.argmax(axis=1)
        if levels:  # Rounding makes ties, among them 0.0 with -0.0.
            scores = np.round(scores * (levels - 1) / 4) / 2
        if outputs.kind == "probabilities":
            scores = np.exp(scores.clip(-4, 4))
            scores /= scores.sum(axis=1, keepdims=True)
        return scores if outputs.matrix else scores[:, 1].copy()

    skill = (20 if "perfect" in quirks else 1) * (-1 if "backwards" in quirks else 1)
    y, weight = (
        truth.astype(int) if outputs.multilabel else codes,
        _weights(rng, weights, is_vital, outputs.dyadic),
    )
    group = rng.integers(3, size=n_rows)
    group[:3] = range(3)
    whole = Judged(y, output(skill), output(1), group, weight, is_vital, np.arange(n_classes))
    return whole.take(_arrangement(rng, codes, "sorted" in quirks))
