# ROC AUC and average precision for Cython code. Neither needs the GIL, even to report an error.
#
#     from fastlin.backend.cython_metrics cimport FASTLIN_OK, roc_auc
#
# y_true holds n zeros and ones, y_score n finite scores, and sample_weight n weights or is NULL. Each
# function returns a status, and writes the area to result: NaN unless the status is FASTLIN_OK.

from libc.stdint cimport uint8_t

cdef enum:
    FASTLIN_OK = 0
    FASTLIN_UNDEFINED = 1  # No positive weight or, for ROC AUC, no negative weight.
    FASTLIN_BAD_LABEL = 2
    FASTLIN_BAD_SCORE = 3
    FASTLIN_BAD_WEIGHT = 4
    FASTLIN_BAD_ARGUMENT = 5
    FASTLIN_NO_MEMORY = 6

cdef int roc_auc(
    const uint8_t* y_true, const double* y_score, const double* sample_weight, Py_ssize_t n, double* result
) noexcept nogil

cdef int average_precision(
    const uint8_t* y_true, const double* y_score, const double* sample_weight, Py_ssize_t n, double* result
) noexcept nogil

# A static ASCII sentence that says what a status means.
cdef const char* status_message(int status) noexcept nogil
