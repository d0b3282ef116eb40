# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: freethreading_compatible=True
"""Counts of (true, predicted) pairs of small integers. Both arrays must have the same length."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

ctypedef fused true_label:
    uint8_t
    uint32_t
    uint64_t

ctypedef fused predicted_label:
    uint8_t
    uint32_t
    uint64_t

cdef enum:
    TILE = 240  # Its sums fit a byte, so each array is added in lanes of its own width.


def count_zero_one(const true_label[::1] y_true, const predicted_label[::1] y_pred):
    """The numbers of true ones, predicted ones and shared ones; None unless all labels are 0 or 1."""
    cdef Py_ssize_t i, start = 0, n = y_true.shape[0]
    cdef int64_t true = 0, predicted = 0, shared = 0
    cdef true_label true_bits = 0, true_sum, shared_sum
    cdef predicted_label predicted_bits = 0, predicted_sum
    with nogil:
        while start < n and (true_bits | predicted_bits) < 2:
            true_sum = shared_sum = predicted_sum = 0
            for i in range(start, min(start + TILE, n)):
                true_bits |= y_true[i]
                predicted_bits |= y_pred[i]
                true_sum += y_true[i]
                predicted_sum += y_pred[i]
                shared_sum += y_true[i] & <true_label>y_pred[i]
            true += true_sum
            predicted += predicted_sum
            shared += shared_sum
            start += TILE
    return (true, predicted, shared) if (true_bits | predicted_bits) < 2 else None


def count_pairs(
    const true_label[::1] y_true, const predicted_label[::1] y_pred, const double[::1] weight,
    int64_t[:, ::1] rows, double[:, ::1] weights,
):
    """Add each row to its cell of both square tables; return whether every label had a cell."""
    cdef Py_ssize_t i
    cdef uint64_t true, predicted, size = rows.shape[0]
    cdef bint weighted = weight is not None, fits = True
    with nogil:
        for i in range(y_true.shape[0]):
            true, predicted = y_true[i], y_pred[i]
            if true >= size or predicted >= size:
                fits = False
                break
            rows[true, predicted] += 1
            if weighted:
                weights[true, predicted] += weight[i]
    return fits
