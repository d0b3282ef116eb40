"""The scores of several linear models on the same rows, from one product with all their weights."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.source import Source
from fastlin._kernels.links import BEST, PROBABILITIES, SCORES, apply_link
from fastlin._models.prediction import linear_outputs
from fastlin._types import Array, Floats
from fastlin.estimators._selection.scoring import CODES, DECISION, Metric

# One product yields this many scores for each row, or more while they add up to no more than the second.
_SCORES_PER_ROW, _SCORES_AT_ONCE = 12, 1 << 22


def models_per_product(source: Source, n_scores: int) -> int:
    return max(max(_SCORES_PER_ROW, _SCORES_AT_ONCE // source.n_rows) // n_scores, 1)


def path_scores(metric: Metric, source: Source, W: Floats, b: Floats, n_classes: int) -> Floats:
    """For weights of shape (models, scores, columns), and biases of shape (models, scores).

    The labels of ``source`` are class codes. Any that the models never saw come after their own.
    """
    # Neighbouring penalties often share an optimum.
    is_new = np.ones(len(W), bool)
    is_new[1:] = (W[1:] != W[:-1]).any(axis=(1, 2)) | (b[1:] != b[:-1]).any(axis=1)
    distinct, step, scores = np.flatnonzero(is_new), models_per_product(source, W.shape[1]), []
    for start in range(0, len(distinct), step):
        group, K = distinct[start : start + step], W.shape[1]
        link = BEST if metric.response == CODES and len(group) == 1 else SCORES
        stacked = W[group].reshape(-1, W.shape[2]), b[group].ravel()
        Z, codes, weight = source.over_parts(
            partial(_Outputs.of, *stacked, link, source.is_weighted)
        ).joined()
        for first in range(0, Z.shape[1], K):
            own = Z[:, first : first + K]
            response = own[:, 0].astype(np.int32) if link == BEST else _response(own, metric, n_classes)
            scores.append(metric.of(response, codes, weight, n_classes))
    return np.array(scores)[is_new.cumsum() - 1]


class _Outputs(NamedTuple):
    """Each part's scores, labels and weights."""

    Z: list[Array]
    codes: list[Array]
    weight: list[Array]

    @classmethod
    def of(cls, W: Floats, b: Floats, link: int, is_weighted: bool, part: ResidentSource, _: int) -> Self:
        assert part.y is not None
        weight = [np.ones(part.n_rows) if part.weight is None else part.weight] if is_weighted else []
        return cls([linear_outputs(part, W, b, link)], [part.y], weight)

    def merge(self, other: Self) -> None:
        for ours, theirs in zip(self, other, strict=True):
            ours.extend(theirs)

    def joined(self) -> tuple[Floats, Array, Floats | None]:
        Z, codes, *weight = (
            parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in self if parts
        )
        return Z, codes, weight[0] if weight else None


def _response(Z: Floats, metric: Metric, n_classes: int) -> Array:
    """What a model with these scores would answer."""
    is_binary = Z.shape[1] == 1
    if metric.response == CODES:
        return (Z[:, 0] > 0).astype(np.int32) if is_binary else Z.argmax(axis=1)
    unseen = ((0, 0), (0, n_classes - Z.shape[1] - is_binary))
    if metric.response == DECISION:
        if n_classes == 2:
            return Z[:, 0]
        return np.pad(np.hstack([-Z, Z]) if is_binary else Z, unseen, constant_values=np.finfo(float).min)
    proba = np.zeros((len(Z), Z.shape[1] + is_binary))
    proba[:, -Z.shape[1] :] = Z
    apply_link(proba, PROBABILITIES, proba)
    return proba if proba.shape[1] == n_classes else np.pad(proba, unseen)
