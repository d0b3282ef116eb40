"""Linear scores of a source's rows, and their links."""

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._kernels.links import BEST, SCORES, apply_link, predict_linear
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.products import ManyScores, has_many_scores
from fastlin._types import Floats


def link_width(n_scores: int, link: int) -> int:
    return 1 if link == BEST else n_scores if link == SCORES else max(n_scores, 2)


def laid_out_for(source: ResidentSource, W: Floats) -> Floats:
    """W in the memory order that is fast for these rows, unless they are too few to repay a copy."""
    if source.n_values < source.n_columns and (W.flags.c_contiguous or W.flags.f_contiguous):
        return W
    return np.asfortranarray(W) if source.is_sparse else np.ascontiguousarray(W)


def linear_outputs(source: ResidentSource, W: Floats, b: Floats, link: int) -> Floats:
    """The link of X W' + b for finite W of shape (scores, columns); raises if X is not finite."""
    W = laid_out_for(source, W)
    finite: list[bool] = []
    is_tiled = not source.is_sparse and has_many_scores(len(W), source.n_rows, source.n_columns)
    many = ManyScores(W, np.float64) if is_tiled else None

    def fill(block: Block, out: Floats) -> None:
        if many is None:
            finite.append(predict_linear(block.X, W, b, link, out))
            return
        for rows, _, Z in many.tiles(block.X):
            with np.errstate(invalid="ignore", over="ignore"):
                scores = np.add(Z[:, : len(b)], b, out=out[rows] if link == SCORES else None)
            finite.append(bool(np.isfinite(scores).all()))
            if link != SCORES:
                apply_link(scores, link, out[rows])

    out = source.map(fill, link_width(len(W), link), cost=1 + len(W) / 4)
    if not all(finite):
        if not (np.isfinite(W).all() and np.isfinite(b).all()):
            raise ValueError(
                "The scores are not finite, because the coefficients are not. Fit the model again."
            )
        refuse_overflow(source, "scores")
    return out
