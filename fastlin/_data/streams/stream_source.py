"""The source for rows that come in parts, from files or a cluster. Each part is resident while it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from fastlin._data.blocks import S
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.streams.part_rows import changed, checked_part, positions_among
from fastlin._data.streams.parts import OrderedParts, Part, Parts, State, reduce_parts, rows_located
from fastlin._data.streams.survey import Survey
from fastlin._data.vectors import frozen
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import require_room_for_model
from fastlin._runtime.threads import Merged
from fastlin._types import Array, Floats

# Nanoseconds to start a pass, and to fetch and decode one value.
_PASS_LATENCY, _VALUE_COST = 2e7, 4.0


@dataclass
class _Counted:
    """A summary, if there is one, and the number of rows behind it."""

    summary: Any
    n_rows: int

    @np.errstate(all="ignore")
    def merge(self, other: Self) -> None:
        self.n_rows += other.n_rows
        if self.summary is not None:
            self.summary.merge(other.summary)


@dataclass
class StreamSource:
    """See ``Source``. The survey's class c has the code ``codes[c]``, and ``factors[c]`` times its weight."""

    parts: Parts
    survey: Survey
    codes: Array
    is_remote: bool  # The parts may be in other processes, so no row may come back from them.
    factors: Floats | None = None
    uses_weights: bool = True
    offset: None = None
    n_scores: int = 1

    def __post_init__(self) -> None:
        survey = self.survey
        self.n_rows, self.n_values = int(survey.counts.sum()), survey.n_values
        self.is_sparse = survey.is_sparse
        self.n_columns, self.names = survey.columns.count, survey.columns.names
        self.schema = survey.columns.schema
        require_room_for_model(1, self.n_columns, 2)
        self.origin = np.zeros(self.n_columns) if self.is_sparse else survey.origin
        self.read_cost = _PASS_LATENCY + _VALUE_COST * self.n_values
        self.is_weighted = self.factors is not None or (self.uses_weights and survey.is_weighted)

    def __getstate__(self) -> dict[str, Any]:
        """The functions that are sent to the parts refer to this source; the rows must not go with them."""
        return vars(self) | {"parts": None}

    @property
    def least_weight(self) -> float:
        least = self.survey.least_weights if self.uses_weights else np.ones(len(self.codes))
        if self.factors is not None:
            least = least[self.factors > 0] * self.factors[self.factors > 0]
        return float(least.min(initial=np.inf))

    def class_totals(self, n_classes: int) -> Floats:
        totals = self.survey.totals if self.uses_weights else self.survey.counts
        totals = totals if self.factors is None else totals * self.factors
        return np.bincount(self.codes, totals, n_classes).astype(np.float64)

    def reduce(self, new: Callable[[], S], *, size: int = 0, cost: float = 1.0) -> S:
        return self.over_parts(lambda part, _: part.reduce(new, size=size, cost=cost))

    def over_parts(self, summarise: Callable[[ResidentSource, int], Merged]) -> Merged:
        return self._each_part(summarise)

    def in_turn(
        self, step: Callable[[State, ResidentSource, int], State], state: State, seed: int | None
    ) -> State:
        """Hand ``state`` from part to part, with each part's number: in order, or shuffled by ``seed``."""
        parts = self.ordered_parts()

        def counted(carried: tuple[State, int], part: Part) -> tuple[State, int]:
            with rows_located(part):
                rows = self._resident(part)
                return (
                    carried
                    if rows is None
                    else (step(carried[0], rows, part.number), carried[1] + rows.n_rows)
                )

        state, n_rows = parts.fold(counted, (state, 0), seed)
        self._require_all_rows(n_rows)
        return state

    def ordered_parts(self) -> OrderedParts:
        if not isinstance(self.parts, OrderedParts):
            raise ValueError(
                f"This model takes the rows one after another, but {type(self.parts).__name__} has no fold "
                "method. Add one, or use LogisticRegression or LinearSVC, which need only reduce."
            )
        return self.parts

    def require_finite(self) -> None:
        self._each_part(lambda part, _: part.require_finite())

    def refuse(self, unfit: Callable[[Array], Array], complaint: str) -> None:
        self._each_part(lambda part, _: part.refuse(unfit, complaint))

    def _each_part(self, visit: Callable[[ResidentSource, int], Any]) -> Any:
        total = reduce_parts(self.parts, partial(self._counted, visit))
        self._require_all_rows(0 if total is None else total.n_rows)
        return total.summary

    def _counted(self, visit: Callable[[ResidentSource, int], Any], part: Part) -> _Counted | None:
        with serial_blas, np.errstate(all="ignore"):
            rows = self._resident(part)
            return None if rows is None else _Counted(visit(rows, part.number), rows.n_rows)

    def _resident(self, part: Part) -> ResidentSource | None:
        if (data := checked_part(part)) is None:
            return None
        table, weight = data.source.table, data.source.weight if self.uses_weights else None
        if table.shape[1] != self.n_columns:
            raise ValueError(changed(f"{self.n_columns} columns became {table.shape[1]}"))
        if self.is_sparse and not table.is_sparse:
            table = as_table(sp.csr_array(table.rows(0, table.shape[0])))
            table.schema = self.schema
        surveyed = positions_among(self.survey.classes, data.classes)
        if self.factors is not None:
            weight = frozen(self.factors[surveyed][data.codes] * (1.0 if weight is None else weight))
        return ResidentSource(table, frozen(self.codes[surveyed][data.codes]), weight, n_scores=self.n_scores)

    def _require_all_rows(self, n_rows: int) -> None:
        if n_rows != self.n_rows:
            raise ValueError(changed(f"{self.n_rows:,} rows became {n_rows:,}"))
