# Sorts unsigned items, each with an optional 8-byte load: a weight or a row number.
#
# A cache-sized piece is dealt into about as many bins as it has items, which leaves each item a step or
# two from its place. A larger piece is first split in place, so scratch memory stays small.

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

ctypedef fused bits:
    uint32_t
    uint64_t

cdef enum:
    LARGEST_DEAL = 32768
    LARGEST_BIN = 16
    BINS_PER_ITEM = 2
    PIVOT_SAMPLE = 31

cdef struct Scratch:
    void* items
    uint64_t* load
    uint32_t* bins


cdef bint open_scratch(Scratch* scratch, Py_ssize_t n) noexcept nogil:
    """Make room to sort up to n items at a time; return whether there was memory."""
    n = min(n, <Py_ssize_t>LARGEST_DEAL) + 1
    scratch.load = <uint64_t*>malloc(n * (16 + 4 * BINS_PER_ITEM))
    if scratch.load == NULL:
        return False
    scratch.items = scratch.load + n
    scratch.bins = <uint32_t*>(scratch.load + 2 * n)
    return True


cdef void close_scratch(Scratch* scratch) noexcept nogil:
    free(scratch.load)


cdef inline uint64_t* load_from(uint64_t* load, Py_ssize_t start) noexcept nogil:
    return load + start if load != NULL else NULL


cdef void sort_items(bits* items, uint64_t* load, Py_ssize_t n, Scratch* scratch) noexcept nogil:
    """Sort ascending. Items that differ in the lowest bit alone end up adjacent, in any order."""
    cdef Py_ssize_t cut
    while n > LARGEST_DEAL:
        cut = split_items(items, load, n)
        if cut == n:
            return
        if 2 * cut < n:  # Recursing into the smaller side bounds the stack.
            sort_items(items, load, cut, scratch)
            items, load, n = items + cut, load_from(load, cut), n - cut
        else:
            sort_items(items + cut, load_from(load, cut), n - cut, scratch)
            n = cut
    if n > LARGEST_BIN:
        deal(items, load, n, scratch)
    if load == NULL and n > 3:
        settle(items, n)
    else:
        insertion_sort(items, load, n)


cdef Py_ssize_t split_items(bits* items, uint64_t* load, Py_ssize_t n) noexcept nogil:
    """Move the lower items to the front, parting no tie, and return their number: n if all are tied."""
    cdef bits sample[PIVOT_SAMPLE]
    cdef bits pivot
    cdef uint64_t state = n
    cdef Py_ssize_t i = 1, cut
    while i < n and (items[i] ^ items[0]) < 2:
        i += 1
    if i >= n:
        return n
    for i in range(PIVOT_SAMPLE):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        sample[i] = items[(state >> 16) % <uint64_t>n]
    insertion_sort(&sample[0], NULL, PIVOT_SAMPLE)
    pivot = sample[PIVOT_SAMPLE // 2] | 1
    cut = move_forward(items, load, n, pivot)
    return cut if cut < n else move_forward(items, load, n, <bits>(pivot - 2))


cdef Py_ssize_t move_forward(bits* items, uint64_t* load, Py_ssize_t n, bits highest) noexcept nogil:
    cdef Py_ssize_t i, cut = 0
    cdef bits item
    for i in range(n):  # Swapping every time is cheaper than a branch that cannot be predicted.
        item = items[i]
        items[i] = items[cut]
        items[cut] = item
        if load != NULL:
            load[i], load[cut] = load[cut], load[i]
        cut += item <= highest
    return cut


cdef void deal(bits* items, uint64_t* load, Py_ssize_t n, Scratch* scratch) noexcept nogil:
    """Order the items by bins of equal width, and deal each crowded bin again."""
    cdef bits* copy = <bits*>scratch.items
    cdef uint32_t* bins = scratch.bins
    cdef uint64_t* load_copy = scratch.load
    cdef bits low = items[0], high = items[0], item
    cdef uint32_t count, place = 0, fullest = 0
    cdef Py_ssize_t i, stop, n_bins
    cdef int shift = 0, step = 4 * sizeof(bits)
    for i in range(n):
        item = items[i]
        copy[i] = item
        low = min(low, item)
        high = max(high, item)
    if high == low:
        return
    if high - low >= <uint64_t>(BINS_PER_ITEM * n):
        while step:
            if (high - low) >> (shift + step) >= <uint64_t>(BINS_PER_ITEM * n):
                shift += step
            step >>= 1
        shift += 1
    n_bins = ((high - low) >> shift) + 1

    memset(bins, 0, n_bins * sizeof(uint32_t))
    for i in range(n):
        bins[(copy[i] - low) >> shift] += 1
    for i in range(n_bins):
        count = bins[i]
        bins[i] = place
        place += count
        fullest |= count
    if load != NULL:
        memcpy(load_copy, load, n * sizeof(uint64_t))
    for i in range(n):
        item = copy[i]
        place = bins[(item - low) >> shift]
        bins[(item - low) >> shift] = place + 1
        items[place] = item
        if load != NULL:
            load[place] = load_copy[i]

    if fullest < LARGEST_BIN or shift == 0:
        return
    i = 0
    while i + LARGEST_BIN < n:
        item = (items[i] - low) >> shift
        stop = i + LARGEST_BIN
        if (items[stop] - low) >> shift != item:
            i += 1
            continue
        while stop < n and (items[stop] - low) >> shift == item:
            stop += 1
        deal(items + i, load_from(load, i), stop - i, scratch)
        i = stop


cdef void insertion_sort(bits* items, uint64_t* load, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef bits item
    cdef uint64_t carried = 0
    for i in range(1, n):
        item, j = items[i], i
        if item >= items[i - 1]:
            continue
        if load != NULL:
            carried = load[i]
        while j > 0 and item < items[j - 1]:
            items[j] = items[j - 1]
            if load != NULL:
                load[j] = load[j - 1]
            j -= 1
        items[j] = item
        if load != NULL:
            load[j] = carried


cdef inline bits keep_larger(bits* kept, bits item) noexcept nogil:
    """Leave the larger of the two in ``kept`` and return the smaller, without a branch."""
    cdef bits both = kept[0] ^ item
    kept[0] = max(kept[0], item)
    return both ^ kept[0]


cdef void settle(bits* items, Py_ssize_t n) noexcept nogil:
    """Insertion sort with the three largest items in registers, so that a short move needs no branch."""
    cdef bits first, second, third, item
    cdef Py_ssize_t i, j
    insertion_sort(items, NULL, 3)
    third, second, first = items[0], items[1], items[2]
    for i in range(3, n):
        item = keep_larger(&third, keep_larger(&second, keep_larger(&first, items[i])))
        j = i - 3
        while j > 0 and item < items[j - 1]:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item
    items[n - 3], items[n - 2], items[n - 1] = third, second, first
