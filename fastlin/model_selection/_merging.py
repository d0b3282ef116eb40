"""The statistics of all training sets of a partition, from one reading of the rows.

Nothing is ever subtracted: taking a fold out of a total would lose digits, and leave its categories behind.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np

from fastlin._types import Integers

# The most folds whose statistics are held at once. More are bundled, at one more pass for each level.
_MOST_PARTS = 32


def complements(
    tests: Sequence[Integers], summarise: Callable[[list[Integers]], list[Any]], outside: Any = None
) -> Iterator[Any]:
    """For each set of rows, the statistic of all the other sets and of ``outside``."""
    size = -(-len(tests) // _MOST_PARTS)
    bundles = [tests[start : start + size] for start in range(0, len(tests), size)]
    parts = summarise([bundle[0] if len(bundle) == 1 else np.concatenate(bundle) for bundle in bundles])
    for bundle, others in zip(bundles, _all_but_each(parts, outside), strict=True):
        yield from [others] if len(bundle) == 1 else complements(bundle, summarise, others)


def _all_but_each(parts: list[Any], outside: Any) -> Iterator[Any]:
    """By halving, which takes k log k merges rather than k^2."""
    if len(parts) == 1:
        yield outside
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for inside, others in (left, right), (right, left):
        first, *rest = others if outside is None else [outside, *others]
        total = first.regrouped(np.arange(len(first.weight)), len(first.weight))
        for part in rest:
            total.merge(part)
        yield from _all_but_each(inside, total)


def cut_by_group(statistic: Any, n_parts: int) -> list[Any]:
    """Equal runs of the groups of a statistic whose arrays all have a row for each group."""
    parts = [copy(statistic) for _ in range(n_parts)]
    for name, values in vars(statistic).items():
        if isinstance(values, np.ndarray):
            for part, rows in zip(parts, np.split(values, n_parts), strict=True):
                setattr(part, name, rows)
    return parts
