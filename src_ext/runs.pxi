# Items, and sweeps over their runs of tied scores.
#
# An item is a score's bits without the sign, arranged so that a higher score is a lower item, followed by
# one bit for the label. It is as wide as the score. Scores below zero are kept apart, after the others,
# so a *piece* is a stretch of items that has one sign and shares no score with another piece.

from libc.math cimport NAN
from libc.stdint cimport uint8_t

cdef enum:
    TILE = 128

cdef struct Run:
    double positive
    double negative

cdef struct Tally:
    double positive
    double negative
    double ordered_pairs  # (positive, negative) pairs with the positive ahead; a tie counts half
    double distinct


cdef inline bits sign_bit(bits _) noexcept nogil:
    return (<bits>1) << (8 * sizeof(bits) - 1)


cdef inline bits magnitude(bits score) noexcept nogil:
    return score & (sign_bit(score) - 1)


cdef inline bits below_zero(bits score) noexcept nogil:
    return score > sign_bit(score)  # Strictly, so that -0.0 ties with 0.0.


cdef inline bint is_finite(bits size) noexcept nogil:
    if bits is uint32_t:
        return size < 0x7F800000U
    else:
        return size < 0x7FF0000000000000ULL


cdef inline bits to_item(bits score, bits is_below_zero, uint8_t positive) noexcept nogil:
    return ((score ^ (is_below_zero - 1)) << 1) | (positive & 1)


cdef inline double to_score(bits item, bint is_below_zero) noexcept nogil:
    cdef bits score = (item >> 1) | sign_bit(item) if is_below_zero else (<bits>~item) >> 1
    cdef float single
    cdef double value
    if bits is uint32_t:
        memcpy(&single, &score, 4)
        return single
    else:
        memcpy(&value, &score, 8)
        return value


cdef inline Py_ssize_t read_run(
    const bits* items, const double* weight, Py_ssize_t i, Py_ssize_t stop, Run* run
) noexcept nogil:
    """Weigh the run of tied scores that starts at i, and return its end."""
    cdef bits first = items[i]
    cdef double w = weight[i] if weight != NULL else 1.0
    cdef double share = w * <int>(first & 1)
    run.positive, run.negative = share, w - share
    i += 1
    while i < stop and (items[i] ^ first) < 2:
        w = weight[i] if weight != NULL else 1.0
        share = w * <int>(items[i] & 1)
        run.positive += share
        run.negative += w - share
        i += 1
    return i


cdef Tally tally_piece(
    const bits* items, const double* weight, Py_ssize_t i, Py_ssize_t stop
) noexcept nogil:
    cdef double tp = 0, fp = 0, pairs = 0
    cdef Py_ssize_t distinct = 0
    cdef Run run
    if weight == NULL and tally_untied(items + i, stop - i, &tp, &pairs):
        return Tally(tp, stop - i - tp, pairs, stop - i)
    while i < stop:
        i = read_run(items, weight, i, stop, &run)
        pairs += run.negative * (tp + 0.5 * run.positive)
        tp += run.positive
        fp += run.negative
        distinct += weight == NULL or run.positive + run.negative > 0
    return Tally(tp, fp, pairs, distinct)


cdef inline bint tally_untied(const bits* items, Py_ssize_t n, double* tp, double* pairs) noexcept nogil:
    """The rank-sum formula, in integers; it gives up at the first tie."""
    cdef uint64_t positives = 0, rank_sum = 0
    cdef Py_ssize_t i
    if n > 0x7FFFFFFF:
        return False
    for i in range(n):
        if i and (items[i] ^ items[i - 1]) < 2:
            return False
        positives += items[i] & 1
        rank_sum += positives
    tp[0], pairs[0] = positives, rank_sum - positives * (positives + 1) // 2
    return True


cdef double precision_sum(
    const bits* items, const double* weight, Py_ssize_t i, Py_ssize_t stop, double tp, double fp
) noexcept nogil:
    """Sum over the positives of the precision at their score, given the weight ahead of the piece."""
    cdef double total = 0
    cdef Run run
    if weight == NULL and precision_sum_untied(items + i, stop - i, tp, tp + fp, &total):
        return total
    while i < stop:
        i = read_run(items, weight, i, stop, &run)
        tp += run.positive
        fp += run.negative
        if weight == NULL or tp + fp > 0:
            total += run.positive * (tp / (tp + fp))
    return total


cdef inline bint precision_sum_untied(
    const bits* items, Py_ssize_t n, double tp, double ahead, double* result
) noexcept nogil:
    """Divides at the positives alone; it gives up at the first tie."""
    cdef Py_ssize_t ranks[TILE]
    cdef Py_ssize_t i, found, start = 0
    cdef double total = 0
    while start < n:
        found = 0
        for i in range(start, min(start + TILE, n)):
            if i and (items[i] ^ items[i - 1]) < 2:
                return False
            ranks[found] = i + 1
            found += items[i] & 1
        for i in range(found):
            tp += 1
            total += tp / (ahead + ranks[i])
        start += TILE
    result[0] = total
    return True


cdef Py_ssize_t sort_by_sign(
    const bits* scores, const uint8_t* positive, const uint64_t* load, Py_ssize_t n,
    bits* items, uint64_t* sorted_load, Scratch* scratch,
) noexcept nogil:
    """Sort rows into two pieces and return where the second starts, or -1 if a score is not finite."""
    cdef Py_ssize_t i, place, below, front = 0, back = n - 1
    cdef bits largest = 0
    for i in range(n):
        largest = max(largest, magnitude(scores[i]))
        below = below_zero(scores[i])
        place = front + ((back - front) & -below)
        items[place] = to_item(scores[i], <bits>below, positive[i])
        if load != NULL:
            sorted_load[place] = load[i]
        front += 1 - below
        back -= below
    if not is_finite(largest):
        return -1
    sort_items(items, sorted_load, front, scratch)
    sort_items(items + front, load_from(sorted_load, front), n - front, scratch)
    return front


cdef int score_rows(
    const double* scores, const uint8_t* positive, const double* weight, Py_ssize_t n,
    double* roc_auc, double* average_precision,
) noexcept nogil:
    """Both areas from one serial sort; NaN where a class is missing or the pairs' weight is out of range.

    ``weight`` and either result may be NULL. Returns 0, -1 if a score is not finite, or -2 if out of memory.
    """
    cdef Scratch scratch
    cdef uint64_t* items = <uint64_t*>malloc((n + 1) * (16 if weight != NULL else 8))
    if items == NULL or not open_scratch(&scratch, n):
        free(items)
        return -2
    cdef uint64_t* load = items + n if weight != NULL else NULL
    cdef Py_ssize_t cut = sort_by_sign(
        <const uint64_t*>scores, positive, <const uint64_t*>weight, n, items, load, &scratch
    )
    if cut >= 0:
        measure_areas(items, <double*>load, cut, n, roc_auc, average_precision)
    close_scratch(&scratch)
    free(items)
    return 0 if cut >= 0 else -1


cdef void measure_areas(
    const uint64_t* items, const double* weight, Py_ssize_t cut, Py_ssize_t n,
    double* roc_auc, double* average_precision,
) noexcept nogil:
    cdef Tally upper = tally_piece(items, weight, 0, cut), lower = tally_piece(items, weight, cut, n)
    cdef double tp = upper.positive + lower.positive, fp = upper.negative + lower.negative, total
    if roc_auc != NULL:
        total = upper.ordered_pairs + (lower.ordered_pairs + upper.positive * lower.negative)
        roc_auc[0] = min(total / (tp * fp), 1.0) if 1e-280 < tp * fp < 1e280 else NAN
    if average_precision != NULL:
        total = precision_sum(items, weight, 0, cut, 0, 0)
        total += precision_sum(items, weight, cut, n, upper.positive, upper.negative)
        average_precision[0] = min(total / tp, 1.0) if tp > 0 else NAN
