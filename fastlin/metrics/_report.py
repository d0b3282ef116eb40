"""Precision, recall and F1 of every class and their averages, from one count."""

from typing import Any

from fastlin._runtime.warn import warn
from fastlin._types import Input
from fastlin.metrics._inputs import check_count, positions
from fastlin.metrics._pairs import compare
from fastlin.metrics._precision_recall import MEASURES, averager
from fastlin.metrics._tallies import Pairs, Targets

_COLUMNS = ("precision", "recall", "f1-score", "support")


def classification_report(
    y_true: Input,
    y_pred: Input,
    *,
    labels: Input = None,
    target_names: Input = None,
    sample_weight: Input = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """A table of precision, recall, F1 and support for each class, followed by their averages.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight, zero_division
        As in `precision_recall_fscore_support`.
    target_names : list of str, optional
        A name to show for each label.
    digits : int
        Decimal places in the text.
    output_dict : bool
        Return unrounded numbers in nested dictionaries instead of text.
    """
    return report(
        compare(y_true, y_pred, sample_weight), labels, target_names, digits, output_dict, zero_division
    )


def report(
    targets: Targets,
    labels: Input,
    target_names: Input,
    digits: int,
    output_dict: bool,
    zero_division: Any,
) -> Any:
    digits = check_count("digits", digits, 0)
    listed = targets.listed(labels)
    names = [str(name) for name in (listed if target_names is None else target_names)]
    if len(names) != len(listed):
        problem = f"There are {len(listed)} classes but {len(names)} target_names. Name each class in labels."
        if labels is None:
            raise ValueError(problem)
        warn(problem)

    each = averager(targets, labels, None, None, zero_division)
    support = each.tallies.true
    classes = list(zip(names, zip(*each.all_three(1.0, MEASURES), support, strict=True), strict=False))
    # Pooled over every class of single labels, all three measures are the accuracy.
    pooled_is_accuracy = isinstance(targets, Pairs) and (positions(targets.classes, listed) >= 0).all()
    means = []
    for average in ("micro", "macro", "weighted", "samples")[: 3 if isinstance(targets, Pairs) else 4]:
        name = "accuracy" if average == "micro" and pooled_is_accuracy else f"{average} avg"
        scores = averager(targets, labels, None, average, zero_division)
        means.append(
            (name, (*scores.all_three(1.0, MEASURES if average == "samples" else ()), support.sum()))
        )

    if output_dict:
        table: dict[str, Any] = {
            name: dict(zip(_COLUMNS, map(float, row), strict=True)) for name, row in classes + means
        }
        return table | ({"accuracy": table["accuracy"]["precision"]} if pooled_is_accuracy else {})

    width = max(digits, *(len(name) for name, _ in classes + means))

    def line(name: str, cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def numbers(name: str, row: Any, blanks: int = 0) -> str:
        return line(name, [""] * blanks + [f"{score:.{digits}f}" for score in row[blanks:3]] + [row[3]])

    body = "".join(numbers(*entry) for entry in classes)
    foot = "".join(numbers(name, row, 2 * (name == "accuracy")) for name, row in means)
    return f"{line('', _COLUMNS)}\n{body}\n{foot}"
