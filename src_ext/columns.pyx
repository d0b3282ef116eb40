# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: freethreading_compatible=True
"""Rows from separate columns, in one copy."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython cimport floating

cdef enum:
    TILE_ROWS = 256


cdef void copy_tile(
    const Py_buffer* columns, Py_ssize_t d, Py_ssize_t start, Py_ssize_t n, floating* out
) noexcept nogil:
    """Four columns at a time, so that a row's four values go in one store."""
    cdef Py_ssize_t i, j
    cdef const floating* a
    cdef const floating* b
    cdef const floating* c
    cdef const floating* e
    cdef floating* row
    for j in range(0, d - 3, 4):
        a, b = <floating*>columns[j].buf + start, <floating*>columns[j + 1].buf + start
        c, e = <floating*>columns[j + 2].buf + start, <floating*>columns[j + 3].buf + start
        for i in range(n):
            row = out + i * d + j
            row[0], row[1], row[2], row[3] = a[i], b[i], c[i], e[i]
    for j in range(d - d % 4, d):
        a = <floating*>columns[j].buf + start
        for i in range(n):
            out[i * d + j] = a[i]


def interleave(list columns not None, floating[:, ::1] out not None):
    """``out[:, j] = columns[j]``, for aligned and contiguous columns of out's type."""
    cdef Py_ssize_t j, start = 0, n = out.shape[0], d = out.shape[1], held = 0
    if len(columns) != d:
        raise ValueError("The output has another number of columns.")
    cdef Py_buffer* views = <Py_buffer*>PyMem_Malloc(d * sizeof(Py_buffer))
    if views == NULL:
        raise MemoryError
    try:
        for column in columns:
            PyObject_GetBuffer(column, &views[held], PyBUF_C_CONTIGUOUS)
            held += 1
            if views[held - 1].len != n * sizeof(floating):
                raise ValueError("The columns of X differ in length.")
        with nogil:
            while start < n:
                copy_tile(views, d, start, min(TILE_ROWS, n - start), &out[start, 0])
                start += TILE_ROWS
    finally:
        for j in range(held):
            PyBuffer_Release(&views[j])
        PyMem_Free(views)
