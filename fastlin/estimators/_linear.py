"""Prediction for every model that is a matrix of weights and a bias."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from fastlin._data.memory.sparse import lone_row
from fastlin._data.memory.table import is_kernel_ready
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import frozen
from fastlin._kernels.links import SCORES, predict_linear
from fastlin._kernels.rows import Rows
from fastlin._models.precision import needs_float64
from fastlin._models.prediction import linear_outputs, link_width
from fastlin._types import Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Classifier, Fitted
from fastlin.estimators._columns import check_origin
from fastlin.estimators._streaming import by_parts

# Up to this many values, planning blocks and threads would take longer than scoring them.
_INLINE_VALUES = 1 << 14
_FLOAT64 = np.dtype(np.float64)


class LinearClassifier(Classifier):
    """Predicts from ``coef_`` and ``intercept_`` as they are at the call, so users may set them."""

    coef_: Any
    intercept_: Any

    @by_parts(shapes.scores)
    def decision_function(self, X: Input) -> Floats:
        """Return the scores ``X @ coef_.T + intercept_``.

        With two classes the shape is (n_samples,), and a positive score means ``classes_[1]``; with more it
        is (n_samples, n_classes).

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        scores = self._predict(X, SCORES)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _commit(self, data: TrainingSet, fitted: Fitted) -> Self:
        """Also record whether an export needs float64. A discriminant shows that by its class means."""
        if "_statistic_" not in fitted and needs_float64(fitted["coef_"], fitted["intercept_"], data.source):
            fitted = fitted | {"_needs_float64_": True}
        return super()._commit(data, fitted)

    def _hyperplanes(self) -> tuple[Floats, Floats]:
        """Float64 weights of shape (scores, columns) and biases of shape (scores,)."""
        try:
            W, b = self.coef_, self.intercept_
        except AttributeError:
            self._require_fitted()
            raise
        if not (type(W) is np.ndarray and W.ndim == 2 and W.dtype == _FLOAT64):
            W = np.atleast_2d(np.asarray(W.toarray() if sp.issparse(W) else W, np.float64))
        if not (type(b) is np.ndarray and b.shape == (len(W),) and b.dtype == _FLOAT64):
            b = np.broadcast_to(np.ravel(b), len(W)).astype(np.float64)
        return W, b

    def _predict(self, X: Input, link: int) -> Floats:
        W, b = self._hyperplanes()
        if "feature_names_in_" not in self.__dict__ and (rows := _few_rows(X, W)) is not None:
            if "_schema_" in self.__dict__:
                check_origin(self, X)
            out = np.empty((rows.shape[0], link_width(len(W), link)))
            if predict_linear(rows, W, b, link, out):
                return out
        source = self._source(X)
        if W.shape[1:] != (source.n_columns,):
            raise ValueError(f"X has {source.n_columns} features, but coef_ has shape {W.shape}.")
        return linear_outputs(source, W, b, link)


def _few_rows(X: Input, W: Floats) -> Rows | None:
    """X as the kernel reads it, if it is small, needs no conversion and has the columns of W."""
    if type(X) is np.ndarray:
        fits = X.ndim == 2 == W.ndim and X.shape[1] == W.shape[1] and 0 < X.size <= _INLINE_VALUES
        return frozen(X) if fits and is_kernel_ready(X) else None
    is_packed = W.ndim == 2 and (W.flags.c_contiguous or W.flags.f_contiguous)
    return lone_row(X, W.shape[1]) if is_packed else None


class SparseCoefficients(LinearClassifier):
    """A linear model whose ``coef_`` may be stored as a sparse matrix."""

    def sparsify(self) -> Self:
        """Store ``coef_`` as a CSR matrix, which is smaller when most weights are zero."""
        self._require_fitted()
        if not sp.issparse(W := self.coef_):
            # NumPy finds True several times faster than it finds a float other than 0.
            at = np.divmod(np.flatnonzero((W := np.atleast_2d(W)) != 0), W.shape[1])
            W = sp.coo_matrix((W[at], at), W.shape)
        self.coef_ = sp.csr_matrix(W)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array again, which is faster for prediction."""
        self._require_fitted()
        if sp.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self
