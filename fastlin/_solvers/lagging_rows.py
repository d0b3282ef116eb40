"""The rows that dual coordinate descent visits again between its epochs.

Often a few rows hold most of the error: near copies, which pass it back and forth in tiny steps.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastlin._types import Floats, Integers

# A row lags if its error is this many times the mean.
_LAGGING = 2


class Budget(NamedTuple):
    """The visits after an epoch, as a share of all rows."""

    usual: float
    when_stuck: float
    stuck_ratio: float  # an epoch is stuck if it leaves more than this share of the mean error
    round_rows: int  # the cost of a round itself, in rows


class LaggingRows:
    def __init__(self, errors: Floats, budget: Budget, random: np.random.Generator) -> None:
        """Each sweep must write its rows' errors to ``errors``."""
        self._errors, self._budget, self._random = errors, budget, random
        self._lag, self._last_mean = np.zeros(len(errors)), math.inf

    def rounds(self) -> Iterator[Integers]:
        """After an epoch, the rows to sweep, fewer each time."""
        errors, (usual, when_stuck, stuck_ratio, round_rows) = self._errors, self._budget
        if not (mean := float(errors.mean())) > 0:
            return
        # Of two near copies, the one that was visited last shows no error. So earlier lags fade slowly.
        self._lag = np.maximum(errors / mean, self._lag / 4)
        rows = self._random.permutation(np.flatnonzero(self._lag > _LAGGING))
        left = len(errors) * (when_stuck if mean > stuck_ratio * self._last_mean else usual)
        self._last_mean = mean
        while len(rows) and (left := left - len(rows) - round_rows) >= 0:
            yield rows
            rows = rows[errors[rows] > mean / 4]
