"""Some rows as the terms of their scores: what each adds, and how to state it."""

from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.encoded import encoded_names
from fastlin._data.inputs import as_table
from fastlin._data.rows import to_scipy
from fastlin._runtime.memory import require_room_for_table
from fastlin._tables.encoding import map_columns
from fastlin._tables.phrases import Phrases, readable, shown, some_rows
from fastlin._tables.words import word_entries
from fastlin._types import Array, Floats, Input
from fastlin.estimators.explanations.scorer import Scorer

_ADVICE = "Explain fewer rows at a time"


class TableTerms:
    """The columns and crosses of a raw table. ``sums`` has the shape (rows, terms, scores)."""

    def __init__(self, scorer: Scorer, X: Input) -> None:
        encoder = scorer.encoder
        assert encoder is not None
        self._encoding, self._W, frame = encoder._encoding(), scorer.W.copy(), encoder._matched(X)
        self.names = list(self._encoding.terms)
        self.texts = [j for j, effect in enumerate(scorer.effects().values()) if effect.kind == "text"]
        shape = frame.n_rows, len(self.names)
        require_room_for_table(shape, len(scorer.W), "An explanation", _ADVICE)
        rows = self._encoding.apply(frame, True, {})
        stops = np.array([span.stop for span in self._encoding.slices.values()])
        cells = np.repeat(np.arange(shape[0]) * shape[1], np.diff(rows.indptr))
        cells += stops.searchsorted(rows.indices, "right")
        self.sums = np.empty((*shape, len(scorer.W)))
        for k, w in enumerate(scorer.W):
            self.sums[..., k] = np.bincount(cells, rows.data * w[rows.indices], shape[0] * shape[1]).reshape(
                shape
            )
        # Copies, since the phrases are made later and the caller's table may change.
        names = list(self._encoding.plans)
        columns = map_columns(frame, names, lambda column: column._replace(values=column.values.copy()))
        self._columns = {
            name: column.with_gaps_for(self._encoding.coder(name).gap_labels)
            for name, column in zip(names, columns, strict=True)
        }
        self._phrases = Phrases(self._encoding, encoder.statistics_, self._columns)

    def phrases(self, j: int, rows: Array) -> list[str]:
        return self._phrases.of(self.names[j], rows)

    def words(self, j: int, row: int) -> dict[str, Floats] | None:
        """What each word or run of words adds to the scores; None if the text is missing."""
        labels, _ = some_rows(self._columns[self.names[j]], np.array([row])).labels()
        if not labels:
            return None
        totals: dict[str, Any] = defaultdict(float)
        for words, column, value in word_entries(self._encoding.coder(self.names[j]), labels[0]):
            totals[words] += value * self._W[:, column]
        return totals


class MatrixTerms:
    """The columns of a model's own input. Of a sparse matrix, those that the rows or the reference use."""

    def __init__(self, scorer: Scorer, X: Input, reference: Input) -> None:
        rows, self.texts = _matrix(scorer, X), list[int]()
        mean = np.zeros(rows.shape[1])
        if reference is not None:
            mean = np.asarray(_matrix(scorer, reference).mean(axis=0, dtype=float)).ravel()
        used = np.union1d(rows.indices, np.flatnonzero(mean)) if sp.issparse(rows) else np.arange(len(mean))
        require_room_for_table((rows.shape[0], len(used)), 1 + len(scorer.W), "An explanation", _ADVICE)
        self._values = rows[:, used].toarray() if sp.issparse(rows) else rows.copy()
        self.sums = self._values[:, :, None] * scorer.W.T[used]
        self.typical = mean[used, None] * scorer.W.T[used]
        names = getattr(scorer.model, "feature_names_in_", None)
        names = encoded_names(getattr(scorer.model, "_schema_", None)) if names is None else names
        self.names = [f"x{j}" if names is None else str(names[j]) for j in used.tolist()]

    def phrases(self, j: int, rows: Array) -> list[str]:
        return [f"{shown(self.names[j])} = {readable(x)}" for x in self._values[rows, j].tolist()]

    def words(self, j: int, row: int) -> None:
        return None


def _matrix(scorer: Scorer, X: Input) -> Any:
    scorer.model.decision_function(X)  # The model's own checks of the columns and the values.
    if sp.issparse(X):
        return sp.csr_array(X)
    table = as_table(X)
    rows = table.rows(0, table.shape[0])
    return rows if isinstance(rows, np.ndarray) else to_scipy(rows)
