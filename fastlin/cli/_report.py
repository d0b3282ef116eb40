"""An evaluation as text, and as a picture."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastlin._runtime.extras import import_extra
from fastlin._text import aligned
from fastlin.cli._output import printable

_MEASURES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "break_even_point": "break-even point",
}
_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MOST_PRINTED_CLASSES = 30


def is_picture(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(8).startswith((b"\x89PNG", b"<?xml", b"<svg", b"%PDF", b"\xff\xd8"))


def as_lines(results: dict[str, Any]) -> Iterator[str]:
    yield from _table(
        [["rows", _count(results["rows"])]]
        + [[title, f"{results[key]:.4f}"] for key, title in _MEASURES.items() if results[key] is not None]
    )
    if results["roc_auc"] is not None:
        positive = results["positive_label"]
        each = "The last three are means over the classes, each against the rest."
        yield each if positive is None else f"The positive class is {printable(positive)}."
    if interval := results["roc_auc_interval"]:
        yield f"The 95% interval of the ROC AUC is {interval[0]:.4f} to {interval[1]:.4f}."
    if results["threshold"] is not None:
        yield f"The threshold for {printable(results['positive_label'])} is {results['threshold']:g}."
    yield ""
    averages = [(f"{kind} average", results[f"{kind}_average"]) for kind in ("macro", "weighted")]
    rows = [
        [name, *(f"{row[key]:.4f}" for key in ("precision", "recall", "f1")), _count(row["support"])]
        for name, row in [*results["per_class"].items(), *averages]
    ]
    yield from _table([["class", "precision", "recall", "F1", "support"], *rows])
    yield ""
    labels, matrix = results["labels"], results["confusion_matrix"]
    if len(labels) > MOST_PRINTED_CLASSES:
        yield "The confusion matrix is too wide to print; --json and --plot have it."
        return
    yield "Confusion matrix"
    rows = [[name, *map(_count, row)] for name, row in zip(labels, matrix, strict=True)]
    yield from _table([["true \\ predicted", *labels], *rows])


def _count(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) or value >= 1000 else f"{value:.4g}"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    return aligned([[printable(cell) for cell in row] for row in rows])


def picture_format(path: str) -> str:
    """Fails now, before the work, if the picture could not be drawn."""
    format = Path(path).suffix[1:].lower()
    if format not in _FORMATS:
        raise ValueError(f"--plot needs a name that ends in .png, .svg, .pdf or .jpg, not {path!r}.")
    import_extra("matplotlib", "plot", "--plot")
    return format


def draw(results: dict[str, Any], curve: tuple[Any, ...] | None, path: Path, format: str) -> None:
    from matplotlib.figure import Figure

    from fastlin import plot

    n_panels = 3 if curve else 1
    figure = Figure(figsize=(13.5, 4.6) if curve else (7, 6.4), layout="constrained")
    first, *others = figure.subplots(1, n_panels, squeeze=False)[0]
    labels, matrix = np.array(results["labels"]), np.array(results["confusion_matrix"])
    true, predicted = matrix.nonzero()
    weight = matrix[true, predicted]
    plot.confusion_matrix(labels[true], labels[predicted], labels=labels, sample_weight=weight, ax=first)
    first.set_title(f"Accuracy {results['accuracy']:.4f} on {results['rows']:,} rows")
    if curve:
        for function, ax in zip((plot.roc, plot.precision_recall), others, strict=True):
            function(curve[0], curve[1], sample_weight=curve[2], ax=ax)
            ax.set_title(f"Positive class: {results['positive_label']}", parse_math=False)
    figure.savefig(path, format=format, dpi=120)
