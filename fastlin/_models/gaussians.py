"""The closed forms of Gaussian classes, and their log-densities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._kernels.distances import gaussian_scores, subtract_centre
from fastlin._kernels.links import apply_link
from fastlin._linalg.covariance import Covariance
from fastlin._linalg.semidefinite import noise_level, own_scale
from fastlin._models.prediction import link_width
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._runtime.threads import parallel_map
from fastlin._stats.class_scatter import dense_tiles, tile_rows
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.means import grand_mean
from fastlin._types import Array, Floats

# The score of a class that cannot occur. Prediction takes an infinite score as a sign of unfit rows.
IMPOSSIBLE = -1e300
LOG_TWO_PI = float(np.log(2 * np.pi))
# Below this many columns, handing a factorisation to another thread costs more than it saves.
_THREADED_SIDE = 100
# The greatest distance between class means, in within-class standard deviations.
_FARTHEST_APART = 1e140
# The default tol. With a greater one, low-variance directions are dropped even if they separate the classes.
_USUAL_TOL = 1e-4
# A low-variance direction is kept if its between-class variance is this share of its within-class variance.
_LEAST_SEPARATION = 0.02
# A direction with no within-class variance is given this share of its between-class variance, which puts the
# classes 100 deviations apart.
_CONSTANT_VARIANCE = 1e-4


class Underdetermined(np.linalg.LinAlgError):
    """The rows so far do not fix a model. More of them might."""


def log_priors(shares: Floats) -> Floats:
    return np.log(shares, out=np.full(len(shares), IMPOSSIBLE), where=shares > 0)


def class_offsets(weight: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """The mean of all rows, and each class's mean less that; 0 for a class with no weight."""
    centre = grand_mean(weight, mean)
    return centre, np.where(weight[:, None] > 0, mean - centre, 0.0)


def pooled_covariance(
    matrix: Floats, weight: Floats, mean: Floats, tol: float, keep_constant: bool
) -> Covariance:
    """The covariance without the directions of variance below ``tol``, unless they separate the classes.

    The difference between a start and an end time can be such a direction. ``keep_constant`` also keeps those
    that separate the classes and are constant within each.
    """
    covariance, (K, d) = Covariance.of(matrix, tol), mean.shape
    if covariance.rank in (0, d) or tol > _USUAL_TOL:
        return covariance
    offsets = np.sqrt(weight / weight.sum())[:, None] * class_offsets(weight, mean)[1]
    scale = np.where(matrix.diagonal() > 0, covariance.scale, own_scale(np.square(offsets).sum(axis=0)))
    offsets, noise = offsets / scale, noise_level(covariance.variances)
    if np.square(_across(offsets, covariance.axes)).sum() <= _LEAST_SEPARATION * noise:
        return covariance
    whole = Covariance.of(matrix, 0.0)
    between = np.square(offsets @ whole.axes).sum(axis=0)
    kept = (whole.variances > tol * tol) | (between > _LEAST_SEPARATION * whole.variances)
    # With too few rows to span the columns, the classes always lie apart in some direction, by chance.
    if not keep_constant or weight.sum() - K <= whole.rank:
        return Covariance(whole.scale, whole.axes[:, kept], whole.variances[kept])
    _, gaps, axes = np.linalg.svd(_across(offsets, whole.axes), full_matrices=False)
    apart = _CONSTANT_VARIANCE * gaps**2 > noise
    return Covariance(
        scale,
        np.hstack([axes[apart].T, whole.axes[:, kept]]),
        np.r_[_CONSTANT_VARIANCE * gaps[apart] ** 2, whole.variances[kept]],
    )


def _across(rows: Floats, axes: Floats) -> Floats:
    return rows - rows @ axes @ axes.T


def separating_axes(whitened_means: Floats, shares: Floats, tol: float) -> tuple[Floats, Floats]:
    """Orthonormal rows along which the means vary most, and those variances, greatest first.

    There is at least one axis. Each points away from the first class, so that its sign is repeatable.
    """
    spread = np.sqrt(shares)[:, None] * (whitened_means - shares @ whitened_means)
    _, deviations, axes = np.linalg.svd(spread, full_matrices=False)
    if deviations[0] > _FARTHEST_APART:
        raise ValueError(
            f"In column {np.abs(axes[0]).argmax()}, the classes lie so far apart beside their "
            "spread that their squared distances overflow. Drop that column, or set shrinkage."
        )
    count = max(1, min(np.count_nonzero(deviations > tol * deviations[0]), np.count_nonzero(shares) - 1))
    signs = np.where(axes[:count] @ spread[np.argmax(shares > 0)] > 0, -1.0, 1.0)
    return signs[:, None] * axes[:count], deviations[:count] ** 2


class ClassShapes(NamedTuple):
    """One Gaussian for each class, all on the same subspace of ``rank`` dimensions."""

    whitening: Floats  # (columns, classes * rank): the classes' matrices side by side
    colouring: Floats  # (classes, rank, columns)
    log_determinants: Floats


@interruptible_if_large
def class_shapes(
    covariances: Floats, weight: Floats, mean: Floats, classes: Array, tol: float
) -> ClassShapes:
    """Directions in which no row differs from any other are left out; a class must spread in all others."""
    K, d = mean.shape
    pooled = pooled_covariance(
        np.tensordot(weight / weight.sum(), covariances, 1), weight, mean, tol, keep_constant=False
    )
    r, present = pooled.rank, np.flatnonzero(weight)
    inward, outward = pooled.whitening_matrix(), pooled.colouring_matrix()
    offsets = class_offsets(weight, mean)[1] / pooled.scale
    across = np.abs(_across(offsets, pooled.axes)).max()
    flat = np.einsum("kjj->j", covariances) == 0
    if r == 0 or offsets[:, flat].any() or across > max(tol, 1e-6) * max(1.0, np.abs(offsets).max()):
        raise _singular(classes[present[0]])

    is_ample = r == d and pooled.variances.min() > tol * tol

    def shape(k: int) -> tuple[Floats, Floats, float]:
        if is_ample:
            own = Covariance.of(covariances[k], tol)
        else:  # These coordinates share one unit. Scaling each would turn rounding errors into spread.
            matrix = inward.T @ covariances[k] @ inward
            own = Covariance.of(matrix, tol, np.full(r, np.sqrt(matrix.diagonal().max().clip(0)) or 1.0))
        if own.rank < r:
            raise _singular(classes[k])
        A, R, log_determinant = own.whitening_matrix(), own.colouring_matrix(), own.log_determinant
        if is_ample:
            return A, R, log_determinant
        return inward @ A, R @ outward, log_determinant + pooled.log_determinant

    whitening, colouring, log_determinants = np.zeros((d, K, r)), np.zeros((K, r, d)), np.zeros(K)
    for k, found in zip(present, for_each_class(shape, present.tolist(), d), strict=True):
        whitening[:, k], colouring[k], log_determinants[k] = found
    return ClassShapes(whitening.reshape(d, K * r), colouring, log_determinants)


def for_each_class(task: Callable[[int], tuple], codes: list[int], n_columns: int) -> list[tuple]:
    return parallel_map(task, codes) if n_columns >= _THREADED_SIDE else [task(k) for k in codes]


def _singular(label: object) -> Underdetermined:
    return Underdetermined(
        f"The covariance matrix of class {label} is not full rank: it has too few rows, or columns that are "
        "constant or collinear within it. Set reg_param or shrinkage above 0, or give it more rows."
    )


def gaussian_outputs(
    source: ResidentSource,
    centre: Floats,
    whiten: Callable[[Floats], Floats],
    means: Floats,
    constant: Floats,
    link: int,
) -> Floats:
    """The link of constant[k] - |whiten(x - centre) - means[k]|^2 / 2, a tile of rows at a time.

    ``whiten`` gives one point for all classes, or one for each, side by side. Raises if X is not finite.
    """
    K, d = len(means), source.n_columns
    step, means = tile_rows(max(d, means.size)), np.ascontiguousarray(means)
    finite: list[bool] = []

    @np.errstate(invalid="ignore", over="ignore")
    def fill(block: Block, out: Floats) -> None:
        most = min(step, len(out))
        centred, scores, fine = np.empty((most, d)), np.empty((most, K)), True
        for rows, tile in dense_tiles(block.X, step):
            count = len(tile)
            fine &= subtract_centre(tile, centre, centred)
            fine &= gaussian_scores(whiten(centred[:count]), means, constant, scores)
            apply_link(scores[:count], link, out[rows])
        finite.append(fine)

    with serial_blas:
        width = link_width(K, link)
        out = source.map(fill, width, cost=1 + means.size / 16 * d * source.n_rows / max(source.n_values, 1))
    if not all(finite):
        refuse_overflow(source, "squared distances from the classes")
    return out
