"""``--set C=auto`` and ``--validation``: the penalty with the best score on other rows."""

from argparse import Namespace
from collections import Counter
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from fastlin._data.streams.dataset import Dataset
from fastlin._data.training_set import class_factors
from fastlin._types import Array, Floats
from fastlin.cli._held_out import one_side, validation_rows, weighted_by_class
from fastlin.cli._output import counted
from fastlin.cli._saved import SavedModel, Training
from fastlin.estimators._selection.scoring import DECISION, Metric
from fastlin.model_selection import penalty_path

# The held-out rows' scores are kept in memory, so a large file gives a smaller share.
_HELD_SHARE, _MOST_HELD_ROWS, _MOST_HELD_SCORES = 0.2, 1 << 20, 1 << 24


def _squared_loss(codes: Array, scores: Floats, sample_weight: Floats | None, least: float) -> float:
    """Of how far each margin falls short of 1. A shortfall counts as at least ``least``."""
    scores = scores.reshape(len(codes), -1)
    scored = np.arange(scores.shape[1]) if scores.shape[1] > 1 else 1
    shortfalls = np.maximum(1 - np.where(codes[:, None] == scored, scores, -scores), least)
    return float(np.average(np.square(shortfalls).sum(axis=1), weights=sample_weight))


# Each model's own loss. Accuracy would tie at every C where a class is rare.
LOSSES: dict[str, tuple[str, Any]] = {
    "logistic": ("log loss", "neg_log_loss"),
    "svm": ("squared hinge loss", Metric(DECISION, partial(_squared_loss, least=0.0), -1)),
    "ridge": ("squared error", Metric(DECISION, partial(_squared_loss, least=-np.inf), -1)),
}
_FOR_MORE_CLASSES = {name: f"{name}_macro" for name in ("f1", "jaccard", "precision", "recall")}
_FOR_MORE_CLASSES["roc_auc"] = "roc_auc_ovr"


def fit_best(args: Namespace, model: Any, encoder: Any, rows: Dataset, training: Training) -> tuple[Any, str]:
    """The model at the best penalty, and how that was chosen. ``rows`` are cached, and not yet encoded."""
    encoded = (lambda own: own) if encoder is None else encoder.transform
    classes, counts, totals, width = _classes(rows)
    if len(classes) > 2 and args.scoring in _FOR_MORE_CLASSES:
        raise ValueError(
            f"--scoring {args.scoring} needs two classes, and there are {len(classes)}. Use "
            f"{_FOR_MORE_CLASSES[args.scoring]}."
        )
    name, scoring = (args.scoring, args.scoring) if args.scoring else LOSSES[args.model]
    # A loss must weigh the classes as the fit does, but a score that was asked for is taken as it is.
    is_plain = args.scoring or model.class_weight is None
    factors = None if is_plain else class_factors(model.class_weight, classes, totals)

    def walk(trained: Dataset, held: Dataset) -> Any:
        validation = encoded(weighted_by_class(held, classes, factors))
        return penalty_path(
            model, encoded(trained), validation=validation, scoring=scoring, progress=not args.quiet
        )

    if args.validation:
        blank = copy(model)
        blank.classes_, blank.n_features_in_ = classes, width
        saved = SavedModel(blank if encoder is None else make_pipeline(encoder, blank), training, args.output)
        with validation_rows(args, saved) as (held, n_held):
            path = walk(rows, held)
        best, where = path.best, f"{counted(n_held, 'row')} of --validation"
    else:
        n_rows = int(counts.sum())
        share = min(_HELD_SHARE, min(_MOST_HELD_ROWS, _MOST_HELD_SCORES / len(classes)) / n_rows)
        trained, held = (one_side(rows, classes, share, is_held) for is_held in (False, True))
        if counts.max() < 5:
            raise ValueError(
                "No class has 5 rows, so none can be held out to choose the penalty. Set it to a number, or "
                "give --validation."
            )
        n_held = sum(len(batch.y) for batch in held.batches())
        path = walk(trained, held)
        best = model._with_C(float(path.Cs[path.best_index])).fit(encoded(rows))
        where = counted(n_held, "held-out row")
    score = path.scores[path.best_index] * (1 if args.scoring else -1)
    key, values = ("alpha", 1 / path.Cs) if args.model == "ridge" else ("C", path.Cs)
    return best, (
        f"{key}={values[path.best_index]:.3g}, of {len(values)} values from {values.min():.3g} to "
        f"{values.max():.3g}; {name} {score:.4g} on {where}"
    )


def _classes(rows: Dataset) -> tuple[Array, Array, Floats, int]:
    """The classes, the rows and the weight of each, and the number of columns."""
    counts, totals, width = Counter[Any](), Counter[Any](), 0
    for X, y, weight in rows.batches():
        labels, codes = np.unique(y, return_inverse=True)
        counts.update(dict(zip(labels.tolist(), np.bincount(codes).tolist(), strict=True)))
        totals.update(dict(zip(labels.tolist(), np.bincount(codes, weight).tolist(), strict=True)))
        width = X.shape[1]
    found = sorted(counts)
    return np.array(found), np.array([counts[k] for k in found]), np.array([totals[k] for k in found]), width
