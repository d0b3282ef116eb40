# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: freethreading_compatible=True
"""ROC AUC and average precision for other Cython code, to ``cimport``. The ``.pxd`` file describes them."""

include "sort.pxi"
include "runs.pxi"


cdef int roc_auc(
    const uint8_t* y_true, const double* y_score, const double* sample_weight, Py_ssize_t n, double* result
) noexcept nogil:
    return checked_area(y_true, y_score, sample_weight, n, True, result)


cdef int average_precision(
    const uint8_t* y_true, const double* y_score, const double* sample_weight, Py_ssize_t n, double* result
) noexcept nogil:
    return checked_area(y_true, y_score, sample_weight, n, False, result)


cdef const char* status_message(int status) noexcept nogil:
    if status == FASTLIN_OK:
        return "No error."
    if status == FASTLIN_UNDEFINED:
        return "The area is undefined, since a class that it needs has no weight. Include both classes."
    if status == FASTLIN_BAD_LABEL:
        return "y_true holds a label other than 0 and 1. Give 1 for the positive class."
    if status == FASTLIN_BAD_SCORE:
        return "y_score contains NaN or infinity. Replace it, or drop the rows."
    if status == FASTLIN_BAD_WEIGHT:
        return "sample_weight must hold weights of 0 or more, with a sum of at most 1e300."
    if status == FASTLIN_BAD_ARGUMENT:
        return "n is negative, or a pointer other than sample_weight is NULL."
    if status == FASTLIN_NO_MEMORY:
        return "There is not enough memory to sort the scores."
    return "Unknown status."


cdef int checked_area(
    const uint8_t* y, const double* scores, const double* weight, Py_ssize_t n, bint roc, double* result
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t label_bits = 0
    cdef double positives = 0, negatives = 0
    cdef bint is_negative = False
    cdef int status
    if result == NULL:
        return FASTLIN_BAD_ARGUMENT
    result[0] = NAN
    if n < 0 or (n > 0 and (y == NULL or scores == NULL)):
        return FASTLIN_BAD_ARGUMENT
    for i in range(n):
        label_bits |= y[i]
    if label_bits > 1:
        return FASTLIN_BAD_LABEL
    if weight != NULL:
        for i in range(n):
            is_negative |= weight[i] < 0
            positives += weight[i] * y[i]
            negatives += weight[i] * (1 - y[i])
        if is_negative or not positives + negatives <= 1e300:
            return FASTLIN_BAD_WEIGHT
    if roc and positives > 0 and negatives > 0 and not 1e-270 < positives * negatives < 1e270:
        status = auc_of_shares(y, scores, weight, n, positives, negatives, result)
    else:
        status = score_rows(scores, y, weight, n, result if roc else NULL, NULL if roc else result)
    if status:
        return FASTLIN_BAD_SCORE if status == -1 else FASTLIN_NO_MEMORY
    return FASTLIN_OK if result[0] == result[0] else FASTLIN_UNDEFINED


cdef int auc_of_shares(
    const uint8_t* y, const double* scores, const double* weight, Py_ssize_t n,
    double positives, double negatives, double* result,
) noexcept nogil:
    """Scaling each class's weights to a sum of 1 keeps the AUC, and brings the pairs' weight into range."""
    cdef Py_ssize_t i
    cdef double* shares = <double*>malloc(n * sizeof(double))
    if shares == NULL:
        return -2
    for i in range(n):
        shares[i] = weight[i] / (positives if y[i] else negatives)
    cdef int status = score_rows(scores, y, shares, n, result, NULL)
    free(shares)
    return status
