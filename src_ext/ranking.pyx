# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: freethreading_compatible=True
"""From scores to counts per distinct score, ROC AUC and average precision.

Scores arrive as their bits. ``fastlin.metrics._sorted`` sizes every array and shares out the work.
"""

from libc.stdint cimport int32_t, int64_t, uint16_t

include "memory.pxi"
include "sort.pxi"
include "runs.pxi"

cdef enum:
    CELL_BITS = 14
    CELLS_PER_SIGN = 1 << CELL_BITS

N_CELLS = 2 * CELLS_PER_SIGN


cdef inline const double* weights_of(const double[::1] weight) noexcept nogil:
    return &weight[0] if weight is not None else NULL


def area(const double[::1] scores, const uint8_t[::1] positive, const double[::1] weight, bint roc):
    """ROC AUC or else average precision, on one thread; None if a score is not finite."""
    cdef double value = 0
    cdef int status
    with nogil:
        status = score_rows(
            &scores[0], &positive[0], weights_of(weight), scores.shape[0],
            &value if roc else NULL, NULL if roc else &value,
        )
    if status == -2:
        raise MemoryError
    return value if status == 0 else None


def group_areas(
    const double[::1] scores, const uint8_t[::1] positive, const double[::1] weight,
    const int64_t[::1] edges, double[::1] roc_auc, double[::1] average_precision,
):
    """Both areas for each stretch of rows between two edges. The scores must be finite."""
    cdef Py_ssize_t group, start
    cdef int status = 0
    with nogil:
        for group in range(edges.shape[0] - 1):
            start = edges[group]
            status |= score_rows(
                &scores[start], &positive[start], &weight[start] if weight is not None else NULL,
                edges[group + 1] - start, &roc_auc[group], &average_precision[group],
            )
    if status:
        raise MemoryError


def sort_rows(
    const bits[::1] scores, const uint8_t[::1] positive, const uint64_t[::1] load,
    bits[::1] items, uint64_t[::1] sorted_load,
):
    """Sort on one thread; return the number of scores of zero or more, or -1 if one is not finite."""
    cdef Scratch scratch
    cdef Py_ssize_t cut
    if not open_scratch(&scratch, scores.shape[0]):
        raise MemoryError
    with nogil:
        cut = sort_by_sign(
            &scores[0], &positive[0], &load[0] if load is not None else NULL, scores.shape[0],
            &items[0], &sorted_load[0] if load is not None else NULL, &scratch,
        )
    close_scratch(&scratch)
    return cut


cdef inline bint find_cells(
    const bits* scores, Py_ssize_t n, int32_t low, int shift, int32_t* cells
) noexcept nogil:
    """Cells run from the highest score to the lowest, evenly spaced in the top 32 bits of the magnitude,
    which every CPU can compare in vectors. Returns whether all the scores are finite.
    """
    cdef Py_ssize_t i
    cdef uint32_t top
    cdef int32_t first = 0, last = CELLS_PER_SIGN - 1
    cdef int32_t size, cell, unfit = 0, infinity = 0x7F800000 if sizeof(bits) == 4 else 0x7FF00000
    for i in range(0, TILE, 8):
        prefetch(scores + 4 * TILE + i)
    for i in range(n):
        if bits is uint32_t:
            top = scores[i]
        else:  # The last bit tells the tiniest numbers from zero.
            top = <uint32_t>(scores[i] >> 32) | (<uint32_t>scores[i] != 0)
        size = magnitude(top)
        unfit |= size >= infinity
        cell = (size - low) >> shift
        cell = min(max(cell, first), last)
        cells[i] = CELLS_PER_SIGN + (cell ^ (<int32_t>below_zero(top) - 1))
    return not unfit


def count_buckets(
    const bits[::1] scores, int32_t low, int shift, const uint16_t[::1] bucket_of, int64_t[::1] counts
):
    """Add each score to its bucket's count; return whether all are finite."""
    cdef int32_t cells[TILE]
    cdef Py_ssize_t i, n, start = 0
    cdef bint finite = True
    with nogil:
        while start < scores.shape[0]:
            n = min(scores.shape[0] - start, <Py_ssize_t>TILE)
            finite &= find_cells(&scores[start], n, low, shift, cells)
            for i in range(n):
                counts[bucket_of[cells[i]]] += 1
            start += n
    return finite


cdef void scatter(
    const bits* tile, const int32_t* cells, Py_ssize_t n, const uint16_t* bucket_of, int64_t* places,
    Py_ssize_t last, const uint64_t* load, bits* items, uint64_t* sorted_load,
) noexcept nogil:
    cdef Py_ssize_t i, bucket, place
    for i in range(n):
        bucket = bucket_of[cells[i]]
        # Stay in bounds even if another thread changed the scores after they were counted.
        place = min(places[bucket], last)
        places[bucket] = place + 1
        items[place] = tile[i]
        prefetch(items + place + 8)
        if load != NULL:
            sorted_load[place] = load[i]
            prefetch(sorted_load + place + 8)


def fill_buckets(
    const bits[::1] scores, int32_t low, int shift, const uint16_t[::1] bucket_of, int64_t[::1] places,
    const uint8_t[::1] positive, const uint64_t[::1] load, bits[::1] items, uint64_t[::1] sorted_load,
):
    """Write each row at its bucket's next place."""
    cdef int32_t cells[TILE]
    cdef bits tile[TILE]
    cdef Py_ssize_t i, n, start = 0
    with nogil:
        while start < scores.shape[0]:
            n = min(scores.shape[0] - start, <Py_ssize_t>TILE)
            find_cells(&scores[start], n, low, shift, cells)
            for i in range(n):
                tile[i] = to_item(
                    scores[start + i], <bits>(<uint32_t>cells[i] >> CELL_BITS), positive[start + i]
                )
            scatter(
                &tile[0], cells, n, &bucket_of[0], &places[0], items.shape[0] - 1,
                &load[start] if load is not None else NULL, &items[0],
                &sorted_load[0] if load is not None else NULL,
            )
            start += n


def split_piece(bits[::1] items, uint64_t[::1] load, Py_ssize_t start, Py_ssize_t stop):
    """Split a piece in two and return the edge between them: ``stop`` if it holds one score."""
    cdef Py_ssize_t cut
    with nogil:
        cut = split_items(&items[start], &load[start] if load is not None else NULL, stop - start)
    return start + cut


def sort_pieces(bits[::1] items, uint64_t[::1] load, const int64_t[::1] edges):
    """Sort each piece in place."""
    cdef Scratch scratch
    cdef Py_ssize_t piece, start, longest = 0
    for piece in range(edges.shape[0] - 1):
        longest = max(longest, edges[piece + 1] - edges[piece])
    if not open_scratch(&scratch, longest):
        raise MemoryError
    with nogil:
        for piece in range(edges.shape[0] - 1):
            start = edges[piece]
            sort_items(
                &items[start], &load[start] if load is not None else NULL, edges[piece + 1] - start, &scratch
            )
    close_scratch(&scratch)


def tally_pieces(
    const bits[::1] items, const double[::1] weight, const int64_t[::1] edges, double[:, ::1] tallies
):
    """For each piece: positive weight, negative weight, ordered pairs, and distinct scores with weight."""
    cdef Py_ssize_t piece
    cdef Tally tally
    with nogil:
        for piece in range(edges.shape[0] - 1):
            tally = tally_piece(&items[0], weights_of(weight), edges[piece], edges[piece + 1])
            memcpy(&tallies[piece, 0], &tally, sizeof(Tally))


def sum_precisions(
    const bits[::1] items, const double[::1] weight, const int64_t[::1] edges, const double[:, ::1] ahead
):
    """Sum over the positives of the precision at their score. ``ahead`` sums the earlier tallies."""
    cdef Py_ssize_t piece
    cdef double total = 0
    with nogil:
        for piece in range(edges.shape[0] - 1):
            total += precision_sum(
                &items[0], weights_of(weight), edges[piece], edges[piece + 1],
                ahead[piece, 0], ahead[piece, 1],
            )
    return total


def fill_counts(
    const bits[::1] items, const double[::1] weight, const int64_t[::1] edges, const double[:, ::1] ahead,
    Py_ssize_t first_below_zero, double[::1] thresholds, double[::1] tps, double[::1] fps,
):
    """Write each distinct score that has weight, and each class's weight at or above it."""
    cdef Py_ssize_t piece, i, start, stop, place
    cdef const double* w = weights_of(weight)
    cdef double tp, fp
    cdef Run run
    with nogil:
        for piece in range(edges.shape[0] - 1):
            i, stop, place, tp, fp = edges[piece], edges[piece + 1], <Py_ssize_t>ahead[piece, 3], 0, 0
            while i < stop:
                start = i
                i = read_run(&items[0], w, i, stop, &run)
                if w == NULL or run.positive + run.negative > 0:
                    tp += run.positive
                    fp += run.negative
                    thresholds[place] = to_score(items[start], start >= first_below_zero)
                    tps[place] = ahead[piece, 0] + tp
                    fps[place] = ahead[piece, 1] + fp
                    place += 1


def fill_placements(
    const bits[::1] items, const double[::1] weight, const int64_t[::1] edges, const double[:, ::1] ahead,
    double positives, double negatives, double[::1] placements,
):
    """For each item, the share of the other class that it is rightly ordered against; a tie counts half."""
    cdef Py_ssize_t piece, i, j, start, stop
    cdef double tp, fp
    cdef double share[2]
    cdef Run run
    with nogil:
        for piece in range(edges.shape[0] - 1):
            i, stop, tp, fp = edges[piece], edges[piece + 1], ahead[piece, 0], ahead[piece, 1]
            while i < stop:
                start = i
                i = read_run(&items[0], weights_of(weight), i, stop, &run)
                share[0] = (tp + 0.5 * run.positive) / positives
                share[1] = 1 - (fp + 0.5 * run.negative) / negatives
                for j in range(start, i):
                    placements[j] = share[items[j] & 1]
                tp += run.positive
                fp += run.negative
