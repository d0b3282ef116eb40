"""Ways to steady each class's scatter: a fixed share, Ledoit and Wolf's share, or the user's estimator."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import take_rows, to_dense
from fastlin._data.source import Source
from fastlin._linalg.semidefinite import own_scale
from fastlin._stats.class_scatter import ClassScatter, dense_tiles, require_room, tile_rows
from fastlin._types import Floats


class Shrinkage(NamedTuple):
    """Scatter g becomes ``kept[g] * scatter + diag(added[g])``; a pooled scatter has one g."""

    kept: Floats
    added: Floats

    def applied(self, scatter: Floats) -> Floats:
        shrunk = self.kept[:, None, None] * scatter
        np.einsum("gjj->gj", shrunk)[...] += self.added
        return shrunk


def column_squares(statistic: ClassScatter) -> Floats:
    """The diagonal of each scatter."""
    scatter = statistic.moments.scatter
    return scatter if statistic.rows else np.einsum("gjj->gj", scatter)


def fixed_shrinkage(statistic: ClassScatter, share: float) -> Shrinkage:
    """Towards the multiple of the identity that has the same trace."""
    squares = column_squares(statistic)
    added = np.broadcast_to(share * squares.mean(axis=1, keepdims=True), squares.shape)
    return Shrinkage(np.full(len(squares), 1.0 - share), added)


class _FourthMoments:
    """For each class, the weighted sum of |z|^4 over its standardised rows z."""

    def __init__(self, mean: Floats, scale: Floats) -> None:
        self._mean, self._scale, self.total = mean, scale, np.zeros(len(mean))

    @np.errstate(over="ignore", invalid="ignore")
    def update(self, block: Block) -> None:
        for rows, tile in dense_tiles(block.X, tile_rows(block.X.shape[1])):
            group = block.y[rows]
            Z = tile - self._mean[group]
            Z /= self._scale[group]
            lengths = np.where(block.weight[rows] > 0, np.einsum("ij,ij->i", Z, Z), 0.0)
            self.total += np.bincount(group, block.weight[rows] * lengths * lengths, len(self.total))

    def merge(self, other: "_FourthMoments") -> None:
        self.total += other.total


def ledoit_wolf(statistic: ClassScatter, source: Source) -> Shrinkage:
    """Each class's share of least expected error, for its standardised columns. Takes a second pass."""
    n = np.where(statistic.weight > 0, statistic.weight, 1.0)
    squares, d = column_squares(statistic), source.n_columns
    scale = own_scale(squares / n[:, None])
    fourth = source.reduce(lambda: _FourthMoments(statistic.mean, scale), cost=4).total
    if statistic.rows:
        Z = statistic.centred_rows() / scale[statistic.rows.y]
        parts = (Z[statistic.rows.y == g] for g in range(len(n)))
        products = (part @ part.T for part in parts)  # Z Z' has the same norm as Z'Z.
    else:
        products = (S / s / s[:, None] for S, s in zip(statistic.moments.scatter, scale, strict=True))
    norm = np.array([np.square(P / weight).sum() for P, weight in zip(products, n, strict=True)])
    level = np.count_nonzero(squares, axis=1) / d
    distance, error = norm - d * level**2, (fourth / n - norm) / n
    share = np.divide(error, distance, out=np.zeros(len(n)), where=distance > 0).clip(0, 1)
    return Shrinkage(1 - share, (share * level * n)[:, None] * scale**2)


def estimated_scatter(estimator: Any, source: ResidentSource, weight: Floats) -> Floats:
    """Each class's count times the ``covariance_`` of a copy of ``estimator``, fitted on its rows."""
    d = source.n_columns
    require_room((len(weight), d, d), source.n_values)
    require_room((int(weight.max()), d), source.n_values)
    scatter = np.zeros((len(weight), d, d))
    for g in np.flatnonzero(weight):
        blocks = (visit.block for visit in source.walk())
        fitted = deepcopy(estimator)
        fitted.fit(np.concatenate([to_dense(take_rows(b.X, np.flatnonzero(b.y == g))) for b in blocks]))
        covariance = np.atleast_2d(getattr(fitted, "covariance_", np.nan))
        if covariance.shape != (d, d) or not np.isfinite(covariance).all():
            raise ValueError(
                f"{type(estimator).__name__} does not have a covariance_ attribute that is finite and "
                f"{d} x {d} after its fit. Pass one of sklearn.covariance's as covariance_estimator."
            )
        scatter[g] = weight[g] * covariance
    return scatter
