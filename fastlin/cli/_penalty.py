"""``--set C=auto`` and ``--validation``: the penalty with the best score on other rows."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from fastlin._data.streams.dataset import Batch, Dataset
from fastlin._types import Array, Floats
from fastlin.cli._arguments import SCAN_FLAGS
from fastlin.cli._labels import LabelCodes
from fastlin.cli._matching import rows_to_evaluate
from fastlin.cli._models import MODELS
from fastlin.cli._output import counted
from fastlin.cli._reading import given_options
from fastlin.cli._saved import SavedModel, Training
from fastlin.estimators._selection.scoring import DECISION, PROBA, Metric, as_scorer
from fastlin.io._readers.paths import detect_format, find_files
from fastlin.model_selection import penalty_path

# The held-out rows' scores are kept in memory, so a large file gives a smaller share.
_HELD_SHARE, _MOST_HELD_ROWS, _MOST_HELD_SCORES = 0.2, 1 << 20, 1 << 24
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def _squared_loss(codes: Array, scores: Floats, sample_weight: Floats | None, least: float) -> float:
    """Of how far each margin falls short of 1. A shortfall counts as at least ``least``."""
    scores = scores.reshape(len(codes), -1)
    scored = np.arange(scores.shape[1]) if scores.shape[1] > 1 else 1
    shortfalls = np.maximum(1 - np.where(codes[:, None] == scored, scores, -scores), least)
    return float(np.average(np.square(shortfalls).sum(axis=1), weights=sample_weight))


# Each model's own loss. Accuracy would tie at every C where a class is rare.
_LOSSES: dict[str, tuple[str, Any]] = {
    "logistic": ("log loss", "neg_log_loss"),
    "svm": ("squared hinge loss", Metric(DECISION, partial(_squared_loss, least=0.0), -1)),
    "ridge": ("squared error", Metric(DECISION, partial(_squared_loss, least=-np.inf), -1)),
}
_FOR_MORE_CLASSES = {name: f"{name}_macro" for name in ("f1", "jaccard", "precision", "recall")}
_FOR_MORE_CLASSES["roc_auc"] = "roc_auc_ovr"


def take_request(args: Namespace) -> bool:
    """Whether the penalty is to be chosen. Removes ``C=auto`` from ``args.set``, and checks the flags."""
    last = {name: value for name, value in args.set if name in ("C", "alpha")}
    asked = [name for name, value in last.items() if isinstance(value, str) and value == "auto"]
    if not args.validation and (args.map_label or args.map_near):
        raise ValueError(
            "--map-label and --map-near apply to the labels of --validation, which is not given."
        )
    if not (asked or args.validation):
        if args.scoring:
            raise ValueError("--scoring has no effect without --set C=auto or --validation.")
        return False
    flag = "--validation" if args.validation else f"--set {asked[0]}=auto"
    if args.model == "auto":
        raise ValueError(
            f"{flag} does not apply to --model auto, which chooses C on rows that it holds out. To say "
            "which, use --set time=COLUMN or --set group=COLUMN."
        )
    if args.model not in _LOSSES:
        raise ValueError(f"{flag} needs --model logistic, svm or ridge; got {args.model}.")
    if args.multilabel:
        raise ValueError(f"{flag} does not apply to --multilabel.")
    if "alpha" in last and args.model != "ridge":
        raise ValueError(f"{MODELS[args.model].estimator} has no parameter 'alpha'. Use --set C=auto.")
    if fixed := [name for name in last if name not in asked]:
        raise ValueError(f"{flag} chooses the penalty, but --set {fixed[0]} fixes it. Leave one out.")
    if args.scoring:
        _check_scoring(args.scoring, args.model)
    if args.validation:
        _check_validation(args)
    args.set = [setting for setting in args.set if setting[0] not in last]
    return True


def _check_scoring(name: str, model: str) -> None:
    try:
        metric = as_scorer(name)
    except ValueError:
        raise ValueError(
            f"--scoring {name!r} is unknown. Use a name such as accuracy, balanced_accuracy, f1_macro, "
            "roc_auc, average_precision or neg_log_loss."
        ) from None
    if model != "logistic" and isinstance(metric, Metric) and metric.response == PROBA:
        raise ValueError(f"--scoring {name} needs probabilities, which {model} lacks. Choose another.")


def _check_validation(args: Namespace) -> None:
    if any(str(name).endswith(".npy") for name in (args.target, args.weight)):
        raise ValueError(
            "--validation needs the labels and weights in a column of each file, not in a file of their own. "
            "Use --set C=auto instead."
        )
    training = set(map(os.path.realpath, find_files(args.data)))
    for name in find_files(args.validation):
        if os.path.realpath(name) in training:
            raise ValueError(
                f"{name} is both training data and --validation, which would favour the weakest penalty. "
                "Name other rows, or use --set C=auto."
            )


def fit_best(args: Namespace, model: Any, encoder: Any, rows: Dataset, training: Training) -> tuple[Any, str]:
    """The model at the best penalty, and how that was chosen. ``rows`` are cached, and not yet encoded."""
    encoded = (lambda own: own) if encoder is None else encoder.transform
    classes, counts, totals, width = _classes(rows)
    if len(classes) > 2 and args.scoring in _FOR_MORE_CLASSES:
        raise ValueError(
            f"--scoring {args.scoring} needs two classes, and there are {len(classes)}. Use "
            f"{_FOR_MORE_CLASSES[args.scoring]}."
        )
    name, scoring = (args.scoring, args.scoring) if args.scoring else _LOSSES[args.model]
    # A loss must weigh the classes as the fit does, but a score that was asked for is taken as it is.
    factors = _class_factors(None if args.scoring else model.class_weight, classes, totals)

    def walk(trained: Dataset, held: Dataset) -> Any:
        validation = encoded(_weighted(held, classes, factors))
        return penalty_path(
            model, encoded(trained), validation=validation, scoring=scoring, progress=not args.quiet
        )

    if args.validation:
        blank = copy(model)
        blank.classes_, blank.n_features_in_ = classes, width
        saved = SavedModel(blank if encoder is None else make_pipeline(encoder, blank), training, args.output)
        with _validation_rows(args, saved) as (held, n_held):
            path = walk(rows, held)
        best, where = path.best, f"{counted(n_held, 'row')} of --validation"
    else:
        n_rows = int(counts.sum())
        share = min(_HELD_SHARE, min(_MOST_HELD_ROWS, _MOST_HELD_SCORES / len(classes)) / n_rows)
        trained, held = (_side(rows, classes, share, is_held) for is_held in (False, True))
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


def _class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats | None:
    if class_weight is None:
        return None
    if class_weight == "balanced":
        return np.divide(totals.mean(), totals, out=np.zeros(len(totals)), where=totals > 0)
    return np.array([class_weight.get(label, 1.0) for label in classes.tolist()], float)


def _weighted(rows: Dataset, classes: Array, factors: Floats | None) -> Dataset:
    if factors is None:
        return rows

    def read() -> Iterator[Batch]:
        for X, y, weight in rows.batches():
            yield Batch(X, y, factors[classes.searchsorted(y)] * (1 if weight is None else weight))

    return _derived(rows, read)


def _is_held(ranks: Array, share: float) -> Array:
    """By a row's rank in its class. Multiples of the golden ratio spread evenly, and have no period."""
    return (ranks + 1) * _GOLDEN_RATIO % 1 < share


def _side(rows: Dataset, classes: Array, share: float, is_held: bool) -> Dataset:
    """The held-out rows or the others, however the file is cut. A class's first four rows are never held."""

    def read() -> Iterator[Batch]:
        seen = np.zeros(len(classes), np.int64)
        for batch in rows.batches():
            codes = classes.searchsorted(batch.y)
            order, counts = codes.argsort(kind="stable"), np.bincount(codes, minlength=len(classes))
            ranks = np.empty(len(codes), np.int64)
            ranks[order] = np.arange(len(codes)) + np.repeat(seen - (counts.cumsum() - counts), counts)
            seen += counts
            yield _taken(batch, _is_held(ranks, share) == is_held)

    return _derived(rows, read)


def _taken(batch: Batch, is_kept: Array) -> Batch:
    X, y, weight = batch
    X = X.filter(is_kept) if hasattr(X, "column_names") else X[is_kept]
    return Batch(X, y[is_kept], None if weight is None else weight[is_kept])


def _derived(rows: Dataset, read: Callable[[], Iterator[Batch]]) -> Dataset:
    return Dataset._of(read, name=rows._name, reads_ahead=False)


@contextmanager
def _validation_rows(args: Namespace, saved: SavedModel) -> Iterator[tuple[Dataset, int]]:
    """Matched as for ``evaluate``, and parsed once. Rows whose label is no class are left out."""
    flags = {"data": args.validation, "target": None}
    if not args.format and detect_format(list(find_files(args.validation))) != given_options(args)["format"]:
        flags |= dict.fromkeys(SCAN_FLAGS)
    codes, n_classes = LabelCodes(saved.classes, args.map_label, args.map_near), len(saved.classes)
    with rows_to_evaluate(Namespace(**vars(args) | flags), saved).cached() as rows:
        found = Counter[int]()
        for _, y, _ in rows.batches():
            found.update(dict(enumerate(np.bincount(codes.encode(y)).tolist())))
        counts = np.array([found[code] for code in range(len(codes.labels))])
        codes.report(counts, args.quiet, "Those rows of --validation are left out.")

        def read() -> Iterator[Batch]:
            for batch in rows.batches():
                true = codes.encode(batch.y)
                X, true, weight = _taken(batch._replace(y=true), true < n_classes)
                yield Batch(X, saved.classes[true], weight)

        yield _derived(rows, read), int(counts[:n_classes].sum())
