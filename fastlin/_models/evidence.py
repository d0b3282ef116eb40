"""What independent columns say about each class, and the posteriors that follow."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import to_scipy, without_repeats
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels import evidence as kernels
from fastlin._kernels.links import BEST, SCORES, apply_link, predict_linear
from fastlin._kernels.rows import Csr, Rows
from fastlin._runtime.cached import cached_property
from fastlin._stats.counts import binarized, moved_categories, pieces, refuse_negative, starts_of
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._types import Floats, Integers

# A sparse row's score is that of a row of zeros, corrected for each stored value. Where a zero scores below
# minus this, the correction loses digits.
_FAR_FROM_ZERO = 1e3


class ColumnSum(ABC):
    """A sum with one term for each column, for each class."""

    @abstractmethod
    def write(self, X: Rows, out: Floats) -> bool:
        """Fill ``out``, of shape (rows, classes). Returns False if a value of X is unfit."""

    def write_relative(self, X: Rows, out: Floats) -> bool:
        """The same up to a constant for each row, which is all that a posterior needs."""
        return self.write(X, out)

    def refuse(self, source: Source) -> None:
        """Raise a ValueError that names an unfit value, if there is one."""
        source.require_finite()


class Evidence(NamedTuple):
    """A product of probabilities, with its zeros counted apart so that 0 log 0 never arises."""

    log_product: ColumnSum
    zeros: ColumnSum | None = None


@dataclass
class LinearSum(ColumnSum):
    W: Floats
    b: Floats
    threshold: float | None = None

    @cached_property
    def _by_column(self) -> Floats:
        return np.asfortranarray(self.W)

    def write(self, X: Rows, out: Floats) -> bool:
        X = X if self.threshold is None else binarized(X, self.threshold)
        return predict_linear(X, self._by_column if isinstance(X, Csr) else self.W, self.b, SCORES, out)

    @cached_property
    def _lead(self) -> "LinearSum":
        return LinearSum(np.diff(self.W, axis=0), np.diff(self.b), self.threshold)

    def write_relative(self, X: Rows, out: Floats) -> bool:
        if len(self.W) != 2:
            return self.write(X, out)
        lead = np.empty((len(out), 1))
        is_fit = self._lead.write(X, lead)
        out[:, 0], out[:, 1:] = 0, lead
        return is_fit


def linear_evidence(
    present: Floats, absent: Floats | None = None, threshold: float | None = None
) -> Evidence:
    """x . present + (1 - x) . absent for each class, where either may hold the logarithm of 0."""

    def linear(on: Floats, off: Floats | None) -> LinearSum:
        if off is None:
            return LinearSum(on, np.zeros(len(on)), threshold)
        return LinearSum(on - off, off.sum(axis=1), threshold)

    (on, on_zeros), (off, off_zeros) = _split(present), (None, None) if absent is None else _split(absent)
    if on_zeros is None and off_zeros is None:
        return Evidence(linear(on, off))
    return Evidence(linear(on, off), linear(np.zeros_like(on) if on_zeros is None else on_zeros, off_zeros))


@dataclass
class CategorySum(ColumnSum):
    starts: Integers
    table: Floats

    @cached_property
    def _of_zeros(self) -> Floats:
        return self.table[:, self.starts[:-1]].sum(axis=1)

    def write(self, X: Rows, out: Floats) -> bool:
        if not isinstance(X, Csr):
            return kernels.dense_categories(X, self.starts, self.table, out)
        out[:] = self._of_zeros
        return kernels.add_stored_categories(without_repeats(X), self.starts, self.table, out)

    def refuse(self, source: Source) -> None:
        source.require_finite()
        refuse_negative(source, "category codes")


def category_evidence(log_probability: Floats, sizes: Integers) -> Evidence:
    """From a flat table. A category beyond it, or one that no class can give, is no evidence."""
    table = moved_categories(log_probability, sizes, sizes + 1)
    table[:, np.isinf(table).all(axis=0)] = 0
    (finite, zeros), starts = _split(table), starts_of(sizes + 1)
    return Evidence(CategorySum(starts, finite), None if zeros is None else CategorySum(starts, zeros))


def _split(logarithms: Floats) -> tuple[Floats, Floats | None]:
    """The finite logarithms, and the power of 0 that each of the others stands for."""
    infinite = np.isinf(logarithms)
    if not infinite.any():
        return logarithms, None
    return np.where(infinite, 0.0, logarithms), np.where(infinite, -np.sign(logarithms), 0.0)


class GaussianSum(ColumnSum):
    """log p(x_j | k) = peak[k, j] - ((x_j - mean[k, j]) * scale[k, j])^2; a variance of 0 leaves j out."""

    def __init__(self, mean: Floats, variance: Floats) -> None:
        used = variance > 0
        variance = np.where(used, variance, 1.0)
        self.mean, self.scale = mean, used * np.sqrt(0.5) / np.sqrt(variance)
        self.peak = used * -0.5 * (np.log(2 * np.pi) + np.log(variance))
        self._base = self.peak.sum(axis=1)

    @cached_property
    def _for_sparse(self) -> tuple[Integers, tuple[Floats, Floats, Floats], tuple[Floats, Floats]]:
        """The columns to fill in, their parameters, and those of the others by column."""
        distance = np.abs(self.mean * self.scale)
        is_far = (distance > np.sqrt(_FAR_FROM_ZERO)).any(axis=0)
        base = self._base - (distance[:, ~is_far] ** 2).sum(axis=1)
        far = (self.mean.compress(is_far, axis=1), self.scale.compress(is_far, axis=1), base)
        return np.flatnonzero(is_far), far, (self.mean.T.copy(), (self.scale * ~is_far).T.copy())

    def write(self, X: Rows, out: Floats) -> bool:
        if not isinstance(X, Csr):
            return kernels.dense_gaussians(X, self.mean, self.scale, self._base, out)
        X, (columns, far, near) = without_repeats(X), self._for_sparse
        if len(columns):
            kernels.dense_gaussians(frozen(to_scipy(X)[:, columns].toarray()), *far, out)
        else:
            out[:] = far[2]
        kernels.add_stored_gaussians(X, *near, out)
        return bool(np.isfinite(out).all())


def class_outputs(source: ResidentSource, evidence: Evidence, log_prior: Floats, link: int) -> Floats:
    """The link of log p(x, class); raises if a value is unfit.

    Where every class has probability 0, the posterior is shared by those with the fewest zero factors.
    """
    K, unfit = len(log_prior), []
    write = evidence.log_product.write if link == SCORES else evidence.log_product.write_relative

    def fill(block: Block, out: Floats) -> None:
        for X, rows in pieces(block.X, K):
            joint = np.empty((X.shape[0], K)) if link == BEST else out[rows]
            if not write(X, joint):
                unfit.append(block.start)
                return
            if evidence.zeros is not None:
                zeros = np.empty_like(joint)
                evidence.zeros.write(X, zeros)
                zeros[:, np.isinf(log_prior)] = np.inf
                if link != SCORES:
                    zeros -= zeros.min(axis=1, keepdims=True)
                joint[zeros > 0], joint[zeros < 0] = -np.inf, np.inf
            kernels.add_to_rows(log_prior, joint)
            if link != SCORES:
                apply_link(joint, link, out[rows])

    out = source.map(fill, 1 if link == BEST else K, cost=1 + K / 4)
    if unfit:
        evidence.log_product.refuse(source)
        refuse_overflow(source, "scores", allows_nan=True)
    return out
