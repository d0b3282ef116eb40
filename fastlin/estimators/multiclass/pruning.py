"""Dropping the small weights of many binary models, and measuring what that costs."""

from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.memory.table import Table
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.threads import parallel_map
from fastlin.estimators.multiclass.constant import ConstantPredictor
from fastlin.estimators.multiclass.stack import WeightStack

_LABELS_AT_ONCE = 16


def prune(
    stack: WeightStack, threshold: float, X: Table | None, is_multilabel: bool
) -> tuple[WeightStack, dict[str, Any]]:
    """A stack of new models with sparse weights, and the report. The old ones stay as they are."""
    by_label = stack.weights.T.tocsr() if sp.issparse(stack.weights) else stack.weights.T
    runs = [slice(first, first + _LABELS_AT_ONCE) for first in range(0, len(stack.models), _LABELS_AT_ONCE)]

    def dense(run: slice) -> Any:
        return by_label[run].toarray() if sp.issparse(by_label) else np.ascontiguousarray(by_label[run])

    def count(run: slice) -> tuple[int, int]:
        sizes = np.abs(dense(run))
        return int(np.count_nonzero(sizes)), int(np.count_nonzero(sizes > threshold))

    before, after = np.sum(parallel_map(count, runs), axis=0).tolist()
    require_room_for_table((after,), 4.5, "The sparse weights", "Raise the threshold")

    def prune_run(run: slice) -> list[tuple[Any, float]]:
        pruned = []
        for model, w in zip(map(copy, stack.models[run]), dense(run), strict=True):
            is_small = np.abs(w) <= threshold
            if not isinstance(model, ConstantPredictor):
                kept = np.flatnonzero(~is_small)
                model.coef_ = sp.csr_matrix((w[kept], kept, [0, len(kept)]), shape=(1, len(w)))
            pruned.append((model, float(np.sqrt(np.sum(w * w, where=is_small)))))
        return pruned

    models, bounds = zip(*(pair for pairs in parallel_map(prune_run, runs) for pair in pairs), strict=True)
    new = WeightStack.of(models)
    assert new is not None
    report = {
        "threshold": threshold,
        "weights_before": before,
        "weights_after": after,
        "bytes_before": _size(stack),
        "bytes_after": _size(new),
        "score_change_bound": max(bounds),
    }
    return new, report if X is None else report | _changes(stack, new, X, is_multilabel)


def _size(stack: WeightStack) -> int:
    W = stack.weights
    # Sparse weights are held twice: by column for prediction, and by label in the models.
    return int(2 * (W.data.nbytes + W.indices.nbytes) + W.indptr.nbytes if sp.issparse(W) else W.nbytes)


def _changes(old: WeightStack, new: WeightStack, X: Table, is_multilabel: bool) -> dict[str, float]:
    def compare(run: slice) -> tuple[float, int]:
        before, after = old.fill(X, run), new.fill(X, run)
        if is_multilabel or before.shape[1] == 1:
            is_changed = ((before > 0) != (after > 0)).any(axis=1)
        else:
            is_changed = before.argmax(axis=1) != after.argmax(axis=1)
        return float(np.abs(before - after).max()), int(is_changed.sum())

    moves, counts = zip(*parallel_map(compare, old.runs(X)), strict=True)
    return {"largest_score_change": max(moves), "changed_rows": sum(counts) / X.shape[0]}
