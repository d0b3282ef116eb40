"""The commands for multilabel LIBSVM files."""

import json
from argparse import Namespace
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin import metrics
from fastlin._data.tags import known_tags
from fastlin.cli._labels import as_text
from fastlin.cli._matching import rows_to_evaluate, rows_to_predict
from fastlin.cli._output import csv_cell, note, show
from fastlin.cli._saved import SavedModel

_SCORES_AT_ONCE = 1 << 22
_RANKS = (1, 3, 5)


def prediction_lines(args: Namespace, saved: SavedModel, delimiter: str) -> Iterator[list[str]]:
    """Each row's tags; with ``--top``, its best ones and their scores. Spaces separate those of a row."""
    names = np.array([as_text(tag) for tag in saved.classes.tolist()], object)
    header = [delimiter.join(["prediction", "score_of_each"])]
    for X, *_ in rows_to_predict(args, saved)[0].batches():
        for run in _runs(X, saved):
            scores = _scores(saved, X[run])
            if args.top is None:
                chosen = sp.csr_array(saved.first.predict(X[run]))
                rows = [chosen.indices[start:stop] for start, stop in pairwise(chosen.indptr)]
            else:
                rows = list(saved.classes.searchsorted(saved.first.predict_top_k(X[run], args.top)[0]))
            cells = (
                (csv_cell(" ".join(names[row]), delimiter), " ".join(map(repr, own[row].tolist())))
                for row, own in zip(rows, scores, strict=True)
            )
            yield [*header, *map(delimiter.join, cells)]
            header = []


def evaluate(args: Namespace, saved: SavedModel) -> None:
    for flag in ("plot", "map_label", "map_near"):
        if getattr(args, flag):
            raise ValueError(f"--{flag.replace('_', '-')} does not apply to a multilabel model.")
    totals: dict[str, float] = {}
    n_rows = n_unseen = 0
    for X, tags, _ in rows_to_evaluate(args, saved).batches():
        Y, has_unseen = known_tags(tags, len(tags), saved.classes)
        n_rows, n_unseen = n_rows + len(tags), n_unseen + int(has_unseen.sum())
        for run in _runs(X, saved):
            for name, mean in _means(Y[run], saved.first.predict(X[run]), _scores(saved, X[run])).items():
                totals[name] = totals.get(name, 0.0) + mean * Y[run].shape[0]
    if not n_rows:
        raise ValueError(f"{args.data[0]} has no rows.")
    if n_unseen:
        note(f"fastlin: warning: Tags that the model never saw are left out. Rows with any: {n_unseen:,}.")
    means = {name: total / n_rows for name, total in totals.items()}
    if args.json:
        show(json.dumps({"rows": n_rows, **means, "rows_with_unseen_tags": n_unseen}, indent=2))
    else:
        show("\n".join([f"{'rows':<15} {n_rows:,}", *(f"{name:<15} {x:.4g}" for name, x in means.items())]))


def _means(Y: Any, predicted: Any, scores: Any) -> dict[str, float]:
    ranks = [k for k in _RANKS if k <= Y.shape[1]]
    return {
        "hamming_loss": metrics.hamming_loss(Y, predicted),
        **{f"precision_at_{k}": metrics.precision_at_k_score(Y, scores, k=k) for k in ranks},
        f"ndcg_at_{ranks[-1]}": metrics.ndcg_score(Y, scores, k=ranks[-1]),
    }


def _scores(saved: SavedModel, X: Any) -> Any:
    model = saved.first
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict_proba(X)


def _runs(X: Any, saved: SavedModel) -> list[slice]:
    step = _SCORES_AT_ONCE // len(saved.classes) + 1
    return [slice(start, start + step) for start in range(0, X.shape[0], step)]
