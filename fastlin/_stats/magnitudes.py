"""The refusals of values whose squares float64 cannot hold.

Nothing looks for such values beforehand. A fit tests its model-sized result, and only then finds the culprit.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import stored_values, without_repeats
from fastlin._data.source import Source
from fastlin._stats.sums import sum_over
from fastlin._types import Array, Floats

# The bounds on a variance and on a weighted sum of squares. They leave room for sums over columns and
# classes, and for shares as small as the square of the rounding error.
LEAST_SQUARE, _MOST_SQUARE = 1e-250, 1e300
_EPSILON = float(np.finfo(np.float64).eps)


def refuse_overflow(source: Source, what: str = "sums of squares", *, allows_nan: bool = False) -> NoReturn:
    """For a result that is not finite: name a NaN, an infinity, or else the largest value or weight."""
    if not allows_nan:
        source.require_finite()
    value, weight = _largest_value_and_weight(source)
    if weight > max(value * value, 1.0):
        raise ValueError(
            f"The {what} overflow: the rows' weights reach {weight:g}. Divide them by a constant."
        )
    refuse_largest(
        source,
        f"The {what} overflow. The largest value of X is {{value}}, in {{place}}: rescale that column.",
    )


def refuse_largest(source: Source, complaint: str) -> NoReturn:
    """``complaint`` takes the {value} and {place} of the largest entry of X."""
    value, _ = _largest_value_and_weight(source)
    source.refuse(lambda values: np.abs(values) >= value, complaint)
    raise ValueError(complaint.format(value=value, place="X"))


def _largest_value_and_weight(source: Source) -> list[float]:
    def largest(block: Block) -> list[tuple[float, float]]:
        sizes = np.abs(stored_values(without_repeats(block.X)))
        return [(float(np.fmax.reduce(sizes, axis=None, initial=0)), float(block.weight.max()))]

    return np.max(sum_over(source, largest), axis=0).tolist()


def is_ordinary(least: float, greatest: float, total: float) -> bool:
    """Whether these bounds on the columns' variances over all rows make ``require_in_range`` needless."""
    return least > 1e-100 and greatest < 1e100 and 1e-50 < total < 1e50


def require_in_range(
    squares: Floats, total: float, means: Floats, names: Array | Sequence[Any] | None, added: Any = 0.0
) -> None:
    """Raise if a column's squares have overflowed or underflowed, or nearly so.

    ``squares`` is each column's scatter over rows of weight ``total``, and ``means`` has a row for each
    group. What a model ``added`` to the scatter, such as a penalty, may make an underflow harmless.
    """
    total = float(total)
    least, most = LEAST_SQUARE * max(total, 1.0), _MOST_SQUARE * min(total, 1.0)
    farthest = (_MOST_SQUARE / max(total, 1.0)) ** 0.5
    if not (squares.max() <= most and max(means.max(), -means.min()) <= farthest):
        is_huge = ~((squares <= most) & (np.abs(means).max(axis=0) <= farthest))
        _refuse(is_huge, names, total, "large", "overflow")
    (tiny,) = (squares < least - added).nonzero()
    if len(tiny):
        # Underflow loses something only if the column is not all zeros, and its mean is so small that a
        # spread this tiny was representable.
        size = np.abs(means[:, tiny]).max(axis=0)
        is_lost = np.zeros(len(squares), bool)
        is_lost[tiny] = ((size > 0) | (squares[tiny] > 0)) & ((_EPSILON * size) ** 2 * total < least)
        if is_lost.any():
            _refuse(is_lost, names, total, "small", "underflow")


def _refuse(
    unfit: Array, names: Array | Sequence[Any] | None, total: float, size: str, outcome: str
) -> NoReturn:
    if total > _MOST_SQUARE**0.5 if outcome == "overflow" else total < LEAST_SQUARE**0.5:
        raise ValueError(
            f"The rows' weights sum to {total:g}, which is so {size} that the sums of squares {outcome}. "
            "Rescale sample_weight or class_weight."
        )
    first, others = int(unfit.argmax()), int(np.count_nonzero(unfit)) - 1
    label = first if names is None else repr(names[first])
    raise ValueError(
        f"X has values so {size} in column {label}{f' and {others} more' * (others > 0)} that their squares "
        f"{outcome}. Rescale {'those columns' if others else 'that column'} (with fastlin.TableEncoder, say)."
    )
