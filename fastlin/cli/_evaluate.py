"""``fastlin evaluate``."""

import json
import shlex
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

import numpy as np

from fastlin import metrics
from fastlin._runtime.memory import require_room_for_table
from fastlin._types import Array, Floats
from fastlin.cli import _multilabel
from fastlin.cli._labels import LabelCodes
from fastlin.cli._matching import rows_to_evaluate
from fastlin.cli._output import note, output_file, show
from fastlin.cli._report import MOST_PRINTED_CLASSES, as_lines, draw, is_picture, picture_format
from fastlin.cli._saved import SavedModel

# The areas need every score. Two classes keep one a row, however many; more classes, up to this many in all.
_MOST_SCORES = 1 << 26


def run(args: Namespace) -> None:
    format = args.plot and picture_format(args.plot)
    output = args.plot and output_file(args.plot, [args.model, *args.data], "picture", is_picture)
    with output or nullcontext() as picture:
        saved = SavedModel.load(args.model, args.positive, args.threshold)
        if saved.is_multilabel:
            _multilabel.evaluate(args, saved)
            return
        codes = LabelCodes(saved.classes, args.map_label, args.map_near)
        tally = _Evaluation(saved)
        for X, y, weight in rows_to_evaluate(args, saved).batches():
            true = codes.encode(y)
            for rows, predicted, scores in saved.apply(X):
                tally.add(true[rows], predicted, scores, None if weight is None else weight[rows])
        consequence = "Those rows count as wrong, and are left out of the log loss and the areas."
        codes.report(tally.rows, args.quiet, consequence)
        results = tally.results(codes, needs_matrix=bool(args.json or args.plot))
        if saved.positive is not None and args.threshold is None and not args.quiet:
            _note_unpredicted(results)
        if picture:
            draw(results, tally.curve(), picture, format)
    show(json.dumps(results, indent=2, allow_nan=False) if args.json else "\n".join(as_lines(results)))


def _note_unpredicted(results: dict[str, Any]) -> None:
    """A rare class is seldom the likeliest, and its row of zeros looks like a model that learnt nothing."""
    matrix = np.array(results["confusion_matrix"])[:2, :2]
    for name, rows, predictions in zip(results["labels"], matrix.sum(1), matrix.sum(0), strict=False):
        if rows and not predictions:
            positive = "" if name == results["positive_label"] else f"--positive {shlex.quote(name)} and "
            note(f"No row is predicted as {name!r}. To catch a rare class, pass {positive}a low --threshold.")


class _Evaluation:
    def __init__(self, saved: SavedModel) -> None:
        self._n_classes, self._has_probabilities = len(saved.classes), saved.has_probabilities
        self._saved, self._positive = saved, saved.positive
        self.rows = np.zeros(self._n_classes, np.int64)
        self._confusion = metrics.ConfusionMatrix()
        self._loss = self._mass = 0.0
        self._ranked: list[tuple[Array, Floats, Floats | None]] = []

    def add(self, true: Array, predicted: Array, scores: Floats, weight: Floats | None) -> None:
        counts = np.bincount(true, minlength=len(self.rows))
        counts[: len(self.rows)] += self.rows
        self.rows = counts
        if weight is None or weight.any():
            self._confusion.update(true, predicted, weight)
        known = true < self._n_classes
        true, scores, weight = true[known], scores[known], None if weight is None else weight[known]
        if not (mass := len(true) if weight is None else weight.sum()):
            return
        self._mass += mass
        if self._has_probabilities and self._n_classes > 1:
            labels = np.arange(self._n_classes)
            self._loss += metrics.log_loss(true, scores, normalize=False, sample_weight=weight, labels=labels)
        if self._positive is not None:
            self._ranked.append((true == self._positive, self._saved.positive_score(scores), weight))
        elif self.rows.sum() * self._n_classes <= _MOST_SCORES:
            self._ranked.append((true, scores, weight))
        elif self._ranked:
            note("fastlin: warning: There are too many scores to hold, so the areas are left out.")
            self._ranked = []

    def _gathered(self) -> tuple[Any, ...]:
        if len(self._ranked) > 1:
            joined: Any = [
                None if p[0] is None else np.concatenate(p) for p in zip(*self._ranked, strict=True)
            ]
            self._ranked = [tuple(joined)]
        return self._ranked[0]

    def _present(self) -> Array:
        """The classes that have any weight among the ranked rows."""
        if not self._ranked:
            return np.empty(0, int)
        true, _, weight = self._gathered()
        return np.flatnonzero(np.bincount(true, weight))

    def curve(self) -> tuple[Any, ...] | None:
        """Labels, scores and weights, if there are two classes and both occur."""
        return self._gathered() if self._positive is not None and len(self._present()) == 2 else None

    def _areas(self) -> dict[str, float | None]:
        names = ("roc_auc", "average_precision", "break_even_point")
        if len(present := self._present()) < 2:
            return dict.fromkeys(names)
        true, scores, weight = self._gathered()
        problems = [(true, scores)] if scores.ndim == 1 else ((true == k, scores[:, k]) for k in present)
        rankings = (metrics.Ranking(y, score, weight) for y, score in problems)
        areas = np.mean([[getattr(ranking, name)() for name in names] for ranking in rankings], axis=0)
        return dict(zip(names, areas.tolist(), strict=True))

    def _interval(self) -> list[float] | None:
        """DeLong's limits for the AUC of two classes, which need two rows of each."""
        if (curve := self.curve()) is None:
            return None
        true, _, weight = curve
        if np.bincount(true if weight is None else true[weight > 0]).min() < 2:
            return None
        return list(metrics.Ranking(*curve).roc_auc_interval()[1:])

    def results(self, codes: LabelCodes, needs_matrix: bool) -> dict[str, Any]:
        names, confusion = codes.names, self._confusion
        labels, matrix = np.arange(len(names)), None
        if needs_matrix or self._positive is not None or len(names) <= MOST_PRINTED_CLASSES:
            # Each cell becomes a Python object, and then a line of text.
            require_room_for_table(
                (len(names),) * 2, 14, "The confusion matrix", "Leave out --json and --plot"
            )
            matrix = confusion.matrix(labels=labels).tolist()
        report = confusion.report(labels=labels, output_dict=True, zero_division=0)
        averages = confusion.report(output_dict=True, zero_division=0)
        return {
            "rows": int(self.rows.sum()),
            "accuracy": float(confusion.accuracy()),
            "log_loss": float(self._loss / self._mass) if self._has_probabilities and self._mass else None,
            **self._areas(),
            "roc_auc_interval": self._interval(),
            "threshold": self._saved.threshold,
            "positive_label": None if self._positive is None else names[self._positive],
            "labels": names,
            "confusion_matrix": matrix,
            "per_class": {name: _scores(report[str(code)]) for code, name in enumerate(names)},
            "macro_average": _scores(averages["macro avg"]),
            "weighted_average": _scores(averages["weighted avg"]),
            "unseen_labels": {
                name: {"rows": int(self.rows[code]), "near_match": codes.near_match(name)}
                for code, name in enumerate(names)
                if code >= self._n_classes
            },
            "mapped_labels": codes.mapped,
        }


def _scores(row: dict[str, float]) -> dict[str, float]:
    support = int(row["support"]) if row["support"].is_integer() else row["support"]
    return {"precision": row["precision"], "recall": row["recall"], "f1": row["f1-score"], "support": support}
