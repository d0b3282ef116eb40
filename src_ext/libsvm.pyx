# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
# cython: freethreading_compatible=True
"""Lines of ``label [qid:n] index:value ... [# comment]``.

Each function takes whole lines, ``text[start:stop]``, with 8 bytes to spare after them.
"""

from libc.float cimport DBL_MAX
from libc.stdint cimport INT32_MAX, INT64_MAX, INT64_MIN, int32_t
from libc.string cimport memcmp

include "decimals.pxi"

NO_QUERY = INT64_MIN
SPARE_BYTES = 8

cdef enum Fault:
    NONE, LABEL, QUERY, PAIR, INDEX, VALUE, REPEAT, ROOM

FAULTS = (None, "label", "query", "pair", "index", "value", "repeat", "room")

cdef struct Rules:
    uint64_t least_index
    uint64_t greatest_index
    double largest_value
    bint needs_label

cdef struct Rows:
    double* labels
    int64_t* queries
    int32_t* lengths
    int32_t* indices
    double* values
    Py_ssize_t most_rows
    Py_ssize_t most_entries

cdef struct Tally:
    Py_ssize_t lines
    Py_ssize_t rows
    Py_ssize_t entries
    bint has_zero
    int64_t top_index
    Text top  # where the greatest index first stands
    Text fault
    int64_t repeated


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte == c' ' or byte == c'\t' or byte == c'\v' or byte == c'\f'


cdef inline bint is_break(uint8_t byte) noexcept nogil:
    return byte == c'\n' or byte == c'\r'


cdef inline bint ends_row(uint8_t byte) noexcept nogil:
    return is_break(byte) or byte == c'#'


cdef inline bint ends_field(Text p) noexcept nogil:
    return p != NULL and (is_blank(p[0]) or ends_row(p[0]))


cdef inline Text skip_blanks(Text p) noexcept nogil:
    while is_blank(p[0]):
        p += 1
    return p


cdef inline Text skip_number(Text p) noexcept nogil:
    """Find the first byte up to '#'. Whatever ends a field is one, and no part of a number is."""
    cdef uint64_t word, found
    while True:
        word = word_at(p)
        found = (word - each_byte(c'#' + 1)) & ~word & each_byte(0x80)
        if found:
            return p + (trailing_zeros(found) >> 3)
        p += 8


cdef inline Text read_query(Text p, int64_t* query) noexcept nogil:
    cdef uint64_t size = 0
    cdef Text start = p + (p[0] == c'-')
    cdef Text end = read_digits(start, &size)
    if not 0 < end - start <= WORD_DIGITS or size > <uint64_t>INT64_MAX:
        return NULL
    query[0] = -<int64_t>size if p[0] == c'-' else <int64_t>size
    return end


cdef void sift(int32_t* indices, double* values, Py_ssize_t root, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t child
    while 2 * root + 1 < n:
        child = 2 * root + 1
        child += child + 1 < n and indices[child + 1] > indices[child]
        if indices[root] >= indices[child]:
            return
        indices[root], indices[child] = indices[child], indices[root]
        values[root], values[child] = values[child], values[root]
        root = child


cdef int64_t sort_row(int32_t* indices, double* values, Py_ssize_t n) noexcept nogil:
    """Heapsort the pairs; return the least index that is repeated, or -1."""
    cdef Py_ssize_t i
    for i in range(n // 2 - 1, -1, -1):
        sift(indices, values, i, n)
    for i in range(n - 1, 0, -1):
        indices[0], indices[i] = indices[i], indices[0]
        values[0], values[i] = values[i], values[0]
        sift(indices, values, 0, i)
    for i in range(1, n):
        if indices[i] == indices[i - 1]:
            return indices[i]
    return -1


cdef inline Fault fail(Tally* tally, Fault fault, Text place) noexcept nogil:
    tally.fault = place
    return fault


cdef inline Fault read_pairs(Text* cursor, Rules rules, Rows* rows, Tally* tally) noexcept nogil:
    """Read to the end of the row. Without ``rows``, only the indices are looked at."""
    cdef Text field, colon, p = cursor[0]
    cdef uint64_t index
    cdef int64_t previous = -1, top_index = tally.top_index
    cdef Py_ssize_t first = tally.entries, n = tally.entries
    cdef bint is_sorted = True
    cdef double value = 0
    while True:
        if not is_digit(p[0]):
            p = skip_blanks(p)
            if ends_row(p[0]):
                break
        field, index = p, 0
        colon = read_digits(field, &index)
        if colon[0] != c':' or colon == field:
            return fail(tally, PAIR, field)
        if colon - field > WORD_DIGITS or index > rules.greatest_index or index < rules.least_index:
            return fail(tally, INDEX, field)
        if index == 0:
            tally.has_zero = True
        if <int64_t>index > top_index:
            tally.top_index = top_index = index
            tally.top = field
        if colon[2] == c' ' and is_digit(colon[1]):  # Most values in most files are one digit.
            value, p = colon[1] - c'0', colon + 3
        else:
            p = read_number(colon + 1, rules.largest_value, &value) if rows else skip_number(colon + 1)
            if p == colon + 1 or not ends_field(p):
                return fail(tally, VALUE, colon + 1)
            p += p[0] == c' '
        if rows:
            if n == rows.most_entries:
                return fail(tally, ROOM, field)
            rows.indices[n], rows.values[n] = <int32_t>index, value
            is_sorted &= <int64_t>index > previous
            previous = index
        n += 1
    if not is_sorted:
        tally.repeated = sort_row(rows.indices + first, rows.values + first, n - first)
        if tally.repeated >= 0:
            return fail(tally, REPEAT, cursor[0])
    cursor[0], tally.entries = p, n
    return NONE


cdef Fault read_lines(Text p, Text stop, Rules rules, Rows* rows, Tally* tally) noexcept nogil:
    cdef Text field
    cdef double label = 0
    cdef int64_t query
    cdef Py_ssize_t first
    cdef Fault fault
    while p < stop:
        if word_at(p) & 0xFFFFFF == 0xBFBBEF:  # Files that were joined have a BOM on any line.
            p += 3
        field = p = skip_blanks(p)
        if not ends_row(p[0]):
            p = read_number(field, DBL_MAX, &label)
            if not ends_field(p):
                if rules.needs_label or not ((p != NULL and p[0] == c':') or field[0] == c'q'):
                    return fail(tally, LABEL, field)
                p, label = field, NAN
            field = p = skip_blanks(p)
            query = INT64_MIN
            if memcmp(field, b"qid:", 4) == 0:
                p = read_query(field + 4, &query)
                if not ends_field(p):
                    return fail(tally, QUERY, field)
            first = tally.entries
            fault = read_pairs(&p, rules, rows, tally)
            if fault != NONE:
                return fault
            if rows:
                if tally.rows == rows.most_rows:
                    return fail(tally, ROOM, field)
                rows.labels[tally.rows], rows.queries[tally.rows] = label, query
                rows.lengths[tally.rows] = <int32_t>(tally.entries - first)
            tally.rows += 1
        while not is_break(p[0]):
            p += 1
        p += 2 if p[0] == c'\r' and p + 1 < stop and p[1] == c'\n' else 1
        tally.lines += 1
    return NONE


cdef check_lines(const uint8_t[::1] text, Py_ssize_t start, Py_ssize_t stop):
    if not (0 <= start < stop <= text.shape[0] - 8 and is_break(text[stop - 1])):
        raise ValueError("The text must end with a line break and 8 spare bytes.")


def count(const uint8_t[::1] text, Py_ssize_t start, Py_ssize_t stop):
    """Upper bounds on the rows and the entries: the numbers of line breaks and colons."""
    check_lines(text, start, stop)
    cdef Py_ssize_t i, breaks = 0, colons = 0
    cdef uint8_t tile_breaks, tile_colons
    cdef Text p = &text[0]
    with nogil:
        while start < stop:
            tile_breaks = tile_colons = 0
            for i in range(start, min(start + 240, stop)):  # Sums that fit a byte vectorise best.
                tile_breaks += (p[i] == c'\n') | (p[i] == c'\r')
                tile_colons += p[i] == c':'
            breaks += tile_breaks
            colons += tile_colons
            start += 240
    return breaks, colons


def parse(
    const uint8_t[::1] text, Py_ssize_t start, Py_ssize_t stop,
    uint64_t least_index, uint64_t greatest_index, double largest_value, bint needs_label,
    double[::1] labels=None, int64_t[::1] queries=None, int32_t[::1] lengths=None,
    int32_t[::1] indices=None, double[::1] values=None,
):
    """Fill the arrays, with each row's indices ascending. Without arrays, skip over the values.

    Returns the fields of ``fastlin.io._readers.libsvm_blocks.Tally``.
    """
    check_lines(text, start, stop)
    cdef Text origin = &text[0]
    greatest_index = min(greatest_index, <uint64_t>INT32_MAX)
    cdef Rules rules = Rules(least_index, greatest_index, largest_value, needs_label)
    cdef Tally tally = Tally(0, 0, 0, False, -1, origin + start, origin + start, -1)
    cdef Rows rows
    cdef Rows* wanted = NULL
    cdef Fault fault
    if not (labels is None or queries is None or lengths is None or indices is None or values is None):
        rows = Rows(
            &labels[0], &queries[0], &lengths[0], &indices[0], &values[0],
            min(labels.shape[0], queries.shape[0], lengths.shape[0]), min(indices.shape[0], values.shape[0]),
        )
        wanted = &rows
    with nogil:
        fault = read_lines(origin + start, origin + stop, rules, wanted, &tally)
    return (
        tally.lines, tally.rows, tally.entries, tally.has_zero, tally.top_index, tally.top - origin,
        FAULTS[<int>fault], tally.fault - origin, tally.repeated,
    )
