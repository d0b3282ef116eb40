# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: freethreading_compatible=True
"""Hashing of values and words, and the assembly of encoded columns into rows.

The hash and the rules for words are part of the stored format: a change would spoil every saved encoder.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from unicodedata import normalize

import numpy as np

include "characters.pxi"

ctypedef fused index_t:
    int32_t
    int64_t

cdef uint64_t BASIS = 0xcbf29ce484222325ULL
cdef uint64_t PRIME = 0x100000001b3ULL
# Filled on demand, since classifying all of Unicode would take longer than most calls.
# Threads that race to fill an entry write the same byte.
cdef uint8_t[0x110000] roles


cdef inline uint64_t absorb(uint64_t h, uint64_t c) noexcept:
    """FNV-1a over the character's UTF-8 bytes."""
    if c < 0x80:
        return (h ^ c) * PRIME
    if c < 0x800:
        h = (h ^ (0xC0 | c >> 6)) * PRIME
    else:
        if c < 0x10000:
            h = (h ^ (0xE0 | c >> 12)) * PRIME
        else:
            h = (h ^ (0xF0 | c >> 18)) * PRIME
            h = (h ^ (0x80 | c >> 12 & 0x3F)) * PRIME
        h = (h ^ (0x80 | c >> 6 & 0x3F)) * PRIME
    return (h ^ (0x80 | c & 0x3F)) * PRIME


cdef inline int32_t bucket(uint64_t h, uint64_t n_buckets) noexcept:
    # FNV's low bits mix poorly.
    return <int32_t>((h ^ h >> 32) % n_buckets)


cdef check_buckets(Py_ssize_t n_buckets):
    if not 0 < n_buckets < 2147483647:
        raise ValueError(f"Cannot hash into {n_buckets} buckets.")


def hash_values(list values not None, Py_ssize_t n_buckets):
    """The bucket of each whole string."""
    check_buckets(n_buckets)
    result = np.empty(len(values), np.int32)
    cdef int32_t[::1] out = result
    cdef uint64_t h
    cdef Py_UCS4 c
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        h = BASIS
        for c in <str?>values[i]:
            h = absorb(h, <uint64_t>c)
        out[i] = bucket(h, n_buckets)
    return result


def count_words(list values not None):
    """Twice the words in each string. In a script without spaces, two characters make a word."""
    result = np.empty(len(values), np.int64)
    cdef int64_t[::1] out = result
    cdef int64_t halves
    cdef bint inside
    cdef Py_UCS4 c
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        halves, inside = 0, False
        for c in <str?>values[i]:
            if <uint64_t>c <= 32:
                inside = False
            elif is_unspaced(<uint64_t>c):
                halves, inside = halves + 1, False
            else:
                halves, inside = halves + 2 * (not inside), True
        out[i] = halves
    return result


def hash_words(list values not None, Py_ssize_t n_buckets):
    """The buckets of all the strings' tokens, and where each string's begin."""
    check_buckets(n_buckets)
    buckets, bounds = np.empty(256, np.int32), np.zeros(len(values) + 1, np.int64)
    cdef int32_t[::1] out = buckets
    cdef int64_t[::1] starts = bounds
    cdef Py_ssize_t i, n = 0
    cdef uint64_t h = 0, single, code
    cdef int role, before
    cdef Py_UCS4 c
    cdef str text
    for i in range(starts.shape[0] - 1):
        text = <str?>values[i]
        if not text.isascii():
            text = normalize("NFKC", text).casefold()
        # A character gives at most two tokens.
        if n + 2 * len(text) > out.shape[0]:
            larger = np.empty(2 * (n + len(text)), np.int32)
            larger[:n] = buckets[:n]
            buckets = larger
            out = buckets
        before = GAP
        for c in text:
            code = <uint64_t>c
            role = roles[code]
            if role == UNKNOWN:
                role = roles[code] = role_of(code)
            if role == LETTER:
                h = absorb(h if before == LETTER else BASIS, code + 32 if 65 <= code <= 90 else code)
            else:
                if before == LETTER:
                    out[n] = bucket(h, n_buckets)
                    n += 1
                if role != GAP:
                    single = absorb(BASIS, code)
                    out[n] = bucket(single, n_buckets)
                    n += 1
                    if role == UNSPACED and before == UNSPACED:
                        out[n] = bucket(absorb(h, code), n_buckets)
                        n += 1
                    h = single
            before = role
        if before == LETTER:
            out[n] = bucket(h, n_buckets)
            n += 1
        starts[i + 1] = n
    return buckets[:n], bounds


def survey(const double[::1] values not None, double shift, double scale):
    """Whether any value is NaN, and the first row that would scale to infinity, or else -1."""
    cdef Py_ssize_t i, gaps = 0, wild = 0
    with nogil:
        for i in range(values.shape[0]):
            gaps += values[i] != values[i]
            wild += fabs((values[i] - shift) / scale) == INFINITY
    if wild:
        for i in range(values.shape[0]):
            if fabs((values[i] - shift) / scale) == INFINITY:
                return gaps > 0, i
    return gaps > 0, -1


cdef struct Piece:
    Py_ssize_t first
    double shift, scale, fill, floor
    const double* values
    const int32_t* codes
    const int64_t* starts
    const int32_t* places
    const double* weights


cdef inline double scaled(const Piece* piece, Py_ssize_t i) noexcept nogil:
    cdef double value = piece.values[i]
    value = ((value if value == value else piece.fill) - piece.shift) / piece.scale
    return value if value > piece.floor else piece.floor


cdef inline Py_ssize_t put(
    floating* data, index_t* indices, Py_ssize_t n, bint is_sparse, Py_ssize_t column, double value
) noexcept nogil:
    if not is_sparse:
        data[column] = <floating>value
    elif value != 0:
        data[n], indices[n] = <floating>value, <index_t>column
        n += 1
    return n


cdef inline Py_ssize_t fill_row(
    const Piece* pieces, Py_ssize_t n_pieces, Py_ssize_t i,
    floating* data, index_t* indices, Py_ssize_t n, bint is_sparse,
) noexcept nogil:
    """Write row i into a dense row, or else as CSR entries from ``n`` on; return the next free entry."""
    cdef Py_ssize_t k, p, code
    cdef double weight
    cdef const Piece* piece
    for k in range(n_pieces):
        piece = &pieces[k]
        if piece.values != NULL:
            n = put(data, indices, n, is_sparse, piece.first, scaled(piece, i))
            continue
        code = piece.codes[i]
        if code >= 0 and piece.starts == NULL:
            n = put(data, indices, n, is_sparse, piece.first + code, 1)
        elif code >= 0:
            for p in range(piece.starts[code], piece.starts[code + 1]):
                weight = 1 if piece.weights == NULL else piece.weights[p]
                n = put(data, indices, n, is_sparse, piece.first + piece.places[p], weight)
    return n


cdef class Rows:
    """Encoded columns, each ``(first, values, codes, starts, places, scaling)``, seen as rows.

    With ``scaling = (shift, scale, fill, floor)``, row i has ``(values[i] - shift) / scale``, or ``floor`` if
    that is more, in output column ``first``; NaN counts as ``fill``. With codes, the row instead has a 1 in
    column ``first + p`` for each p in ``places[starts[codes[i]]:starts[codes[i] + 1]]``, or for
    ``p = codes[i]`` alone if there are no starts. A negative code stands for nothing. Values
    beside the places, of which none may be 0, replace the 1s.
    """

    cdef Piece* pieces
    cdef Py_ssize_t n_pieces, n_rows
    cdef object owners

    def __cinit__(self, list pieces not None, Py_ssize_t n_rows):
        cdef const double[::1] values
        cdef const int32_t[::1] codes, places
        cdef const int64_t[::1] starts
        cdef Piece* piece
        cdef Py_ssize_t k
        self.owners, self.n_pieces, self.n_rows = tuple(pieces), len(pieces), n_rows
        self.pieces = <Piece*>PyMem_Malloc(self.n_pieces * sizeof(Piece))
        if self.pieces == NULL:
            raise MemoryError
        for k in range(self.n_pieces):
            piece = &self.pieces[k]
            piece.first, values, codes, starts, places, scaling = pieces[k]
            piece.shift, piece.scale, piece.fill, piece.floor = scaling
            if (values.shape[0] if codes is None else codes.shape[0]) != n_rows:
                raise ValueError("The columns of X differ in length.")
            piece.values = NULL
            piece.starts = NULL
            piece.weights = NULL
            if codes is None:
                piece.values = &values[0]
            else:
                piece.codes = &codes[0]
            if starts is not None:
                piece.starts = &starts[0]
                piece.places = &places[0]
                if values is not None:
                    piece.weights = &values[0]

    def __dealloc__(self):
        PyMem_Free(self.pieces)

    def fill_dense(self, floating[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """``out`` holds zeros."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                fill_row(self.pieces, self.n_pieces, i, &out[i, 0], <int32_t*>NULL, 0, False)

    def row_starts(self):
        """The ``indptr`` of a CSR matrix that stores no zeros."""
        result = np.zeros(self.n_rows + 1, np.int64)
        cdef int64_t[::1] out = result
        cdef Py_ssize_t i, k
        cdef Piece piece
        with nogil:
            for k in range(self.n_pieces):
                piece = self.pieces[k]
                if piece.values != NULL:
                    for i in range(self.n_rows):
                        out[i + 1] += scaled(&piece, i) != 0
                elif piece.starts == NULL:
                    for i in range(self.n_rows):
                        out[i + 1] += piece.codes[i] >= 0
                else:
                    for i in range(self.n_rows):
                        if piece.codes[i] >= 0:
                            out[i + 1] += piece.starts[piece.codes[i] + 1] - piece.starts[piece.codes[i]]
            for i in range(self.n_rows):
                out[i + 1] += out[i]
        return result

    def fill_sparse(
        self, floating[::1] data, index_t[::1] indices, Py_ssize_t n, Py_ssize_t start, Py_ssize_t stop
    ):
        """Row ``start`` begins at entry ``n``."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                n = fill_row(self.pieces, self.n_pieces, i, &data[0], &indices[0], n, True)
