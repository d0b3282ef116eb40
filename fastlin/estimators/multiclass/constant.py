"""The binary model of a label that never varies."""

import numpy as np
from sklearn.base import BaseEstimator

from fastlin._data.streams.parts import count_rows
from fastlin._types import Array, Floats, Input


class ConstantPredictor(BaseEstimator):
    """Stands in for the model of a label that every row has, or none."""

    def __init__(self, answer: int) -> None:
        self.answer = answer

    def predict(self, X: Input) -> Array:
        return np.full(count_rows(X), self.answer)

    def decision_function(self, X: Input) -> Floats:
        return self.predict(X).astype(np.float64)

    def predict_proba(self, X: Input) -> Floats:
        return np.eye(2)[self.predict(X)]
