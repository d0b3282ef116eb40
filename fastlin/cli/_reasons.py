"""``predict --reasons``: what speaks most for each row's prediction."""

from typing import Any

import numpy as np

from fastlin._types import Array
from fastlin.cli._saved import SavedModel
from fastlin.estimators.explanations.explaining import explain
from fastlin.estimators.explanations.scorer import Scorer

# An explanation holds a number for each row, column and class.
_NUMBERS_AT_ONCE, _LEAST_ROWS = 1 << 22, 16


class Reasons:
    def __init__(self, saved: SavedModel, count: int) -> None:
        Scorer.of(saved.whole, "--reasons")
        self._saved, self._count = saved, count
        self.header = [f"{name}_{k}" for k in range(1, count + 1) for name in ("reason", "contribution")]
        self.rows_at_once = max(_NUMBERS_AT_ONCE // (saved.n_features * len(saved.classes)), _LEAST_ROWS)
        # The library counts from 0, and a LIBSVM file mostly from 1.
        is_zero_based = saved.training.options.get("zero_based", getattr(saved.first, "zero_based_", None))
        self._base = None if is_zero_based is None else int(not is_zero_based)

    def columns(self, X: Any, codes: Array) -> list[list[str]]:
        """``codes`` are the predictions, which under a threshold need not be the likeliest classes."""
        explanation, labels = explain(self._saved.whole, X), self._saved.classes.tolist()
        columns = [[""] * len(codes) for _ in self.header]
        for code in np.unique(codes).tolist():
            rows = np.flatnonzero(codes == code)
            found = explanation[rows].reasons(self._count, toward=labels[code])
            for row, reasons in zip(rows.tolist(), found, strict=True):
                for k, (term, text, contribution) in enumerate(reasons):
                    if self._base is not None:
                        text = f"feature {int(term[1:]) + self._base}{text.removeprefix(term)}"
                    columns[2 * k][row], columns[2 * k + 1][row] = text, f"{abs(contribution):.6g}"
        return columns
