"""From whatever the user passed to ``fit`` to a training set, wherever the rows are."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastlin._data.dask.parts import dask_parts, is_dask
from fastlin._data.streams.dataset import Dataset
from fastlin._data.streams.part_rows import require_weight
from fastlin._data.streams.parts import Parts, reduce_parts
from fastlin._data.streams.replay import Replay
from fastlin._data.streams.stream_source import StreamSource
from fastlin._data.streams.survey import Survey
from fastlin._data.training_set import TrainingSet
from fastlin._runtime.cached import cached_property
from fastlin._types import Floats, Input


def as_parts(X: Input, y: Input, sample_weight: Input, many_passes: bool = False) -> Parts:
    if is_dask(X):
        if y is None:
            raise ValueError("This call requires y to be passed, but the target y is None.")
        return dask_parts(X, y, sample_weight, keep=many_passes)
    if y is not None or sample_weight is not None:
        raise ValueError(
            f"A {type(X).__name__} carries its own labels and weights, so pass it alone. To name their "
            "columns, use scan(..., target=, weight=)."
        )
    return X


@contextmanager
def stream_set(X: Input, y: Input, sample_weight: Input, verbose: bool = False) -> Iterator["StreamSet"]:
    """Takes one pass. Any temporary file lasts as long as the ``with`` block."""
    parts = as_parts(X, y, sample_weight, many_passes=True)
    with closing(Replay(parts, verbose)) if isinstance(parts, Dataset) else nullcontext(parts) as opened:
        survey = opened.survey() if isinstance(opened, Replay) else reduce_parts(opened, Survey.of)
        require_weight(0 if survey is None else survey.totals.sum())
        assert survey is not None
        source = StreamSource(
            opened, survey, np.arange(len(survey.classes), dtype=np.int32), not isinstance(parts, Dataset)
        )
        yield StreamSet(source, survey.classes)


@dataclass
class StreamSet(TrainingSet):
    """Relabels and reweighs whole classes, as each part arrives."""

    source: StreamSource  # type: ignore[assignment]

    @cached_property
    def class_totals(self) -> Floats:
        return self.source.class_totals(len(self.classes))

    def unweighted(self) -> Self:
        return replace(self, source=replace(self.source, factors=None, uses_weights=False))

    def with_class_factors(self, factors: Floats) -> Self:
        earlier = 1.0 if self.source.factors is None else self.source.factors
        return replace(self, source=replace(self.source, factors=earlier * factors[self.source.codes]))

    def one_against_rest(self, code: int) -> Self:
        codes = (self.source.codes == code).astype(np.int32)
        return replace(self, source=replace(self.source, codes=codes), classes=np.arange(2))
