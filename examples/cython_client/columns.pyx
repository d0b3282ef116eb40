# cython: language_level=3, boundscheck=False
"""Rank features by their own AUC, without the GIL. Build with ``python setup.py build_ext --inplace``."""

from libc.stdint cimport uint8_t

from fastlin.backend.cython_metrics cimport FASTLIN_OK, average_precision, roc_auc, status_message

import numpy as np


def column_areas(const double[::1, :] X, const uint8_t[::1] y, const double[::1] weight=None, bint roc=True):
    """Each column's ROC AUC, or else average precision. X is in Fortran order."""
    cdef Py_ssize_t j, n = X.shape[0]
    cdef int status = FASTLIN_OK
    if n == 0 or y.shape[0] != n or (weight is not None and weight.shape[0] != n):
        raise ValueError("X, y and weight must have the same rows, and at least one.")
    cdef const double* w = NULL if weight is None else &weight[0]
    cdef double[::1] areas = np.empty(X.shape[1])
    with nogil:
        for j in range(X.shape[1]):
            if roc:
                status = roc_auc(&y[0], &X[0, j], w, n, &areas[j])
            else:
                status = average_precision(&y[0], &X[0, j], w, n, &areas[j])
            if status != FASTLIN_OK:
                break
    if status != FASTLIN_OK:
        raise ValueError(status_message(status).decode())
    return np.asarray(areas)
