"""Multilabel targets as a sparse matrix, from an indicator matrix or from each row's tags."""

from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.classes import encode, label_column
from fastlin._data.inputs import is_stream
from fastlin._data.streams.dataset import Dataset
from fastlin._data.vectors import as_array
from fastlin._runtime.memory import require_room_for_table
from fastlin._types import Array, Input

_SETS = (set, frozenset)
_COLLECTIONS = (*_SETS, list, tuple, np.ndarray)


def is_tags(y: Input) -> bool:
    """Whether y holds a collection of tags for each row. Lists of numbers of one length are a matrix."""
    if not isinstance(y, list | tuple):
        is_column = isinstance(y, np.ndarray) or (hasattr(y, "to_list") and not is_stream(y))
        if not (is_column and len(y.shape) == 1 and len(y)):
            return False
        by_place: Any = getattr(y, "iloc", y)
        return _is_collection(_rows(by_place[:1])[0])
    if not (y and _is_collection(y[0])):
        return False
    width = len(y[0])
    if any(isinstance(row, _SETS) or not _is_collection(row) or len(row) != width for row in y):
        return True
    return width != 1 and all(isinstance(tag, str) for tag in y[0])


def _is_collection(row: Any) -> bool:
    return isinstance(row, _COLLECTIONS) and getattr(row, "ndim", 1) == 1


def _rows(y: Input) -> Any:
    return y.to_list() if hasattr(y, "to_list") else y


def label_matrix(y: Input, n_rows: int) -> tuple[Any, Array]:
    """A CSC matrix that stores just the ones, and the label of each column."""
    if is_tags(y):
        Y, tags = _of_tags(y, n_rows)
        if len(tags) < 2:
            raise ValueError(f"y has only the tags {tags.tolist()}. A multilabel model needs at least 2.")
        return Y, tags
    values = y if sp.issparse(y) else as_array(y, "y")
    _check_length(values.shape[0], n_rows)
    if values.dtype.kind in "biuf":
        Y = sp.csc_array(values, dtype=np.float64, copy=True)
        Y.sum_duplicates()
        Y.eliminate_zeros()
        if (Y.data == 1).all():
            return Y, np.arange(Y.shape[1])
    raise ValueError(
        "y has several columns, so it must be an indicator matrix of 0 and 1 with nothing missing. Give each "
        "row's tags as a set; for several multiclass targets, use MultiOutputClassifier."
    )


def known_tags(y: Input, n_rows: int, classes: Array) -> tuple[Any, Array]:
    """The CSR indicator matrix for these classes, and which rows also have a tag that is not among them."""
    Y, tags = _of_tags(y, n_rows)
    places = {tag: k for k, tag in enumerate(classes.tolist())}
    entries = Y.tocoo()
    columns = np.array([places.get(tag, -1) for tag in tags.tolist()], np.intp)[entries.col]
    known = columns >= 0
    found = sp.csr_array((entries.data[known], (entries.row[known], columns[known])), (n_rows, len(classes)))
    return found, np.bincount(entries.row[~known], minlength=n_rows) > 0


def _of_tags(y: Input, n_rows: int) -> tuple[Any, Array]:
    rows = _rows(y)
    _check_length(len(rows), n_rows)
    for number, row in enumerate(rows):
        if not _is_collection(row):
            raise ValueError(
                f"y holds tags, but row {number} is {row!r:.40}. Give every row a set or a list, empty if it "
                "has no tag."
            )
    starts, flat = np.cumsum([0, *map(len, rows)]), list(chain.from_iterable(rows))
    is_text = bool(flat) and isinstance(flat[0], str)
    for place, tag in enumerate(flat):
        if isinstance(tag, str) != is_text or not (is_text or _is_whole(tag)):
            raise ValueError(
                f"y has the tag {tag!r:.40} in row {np.searchsorted(starts, place, 'right') - 1}. Tags must "
                "be all strings or all integers, with none missing."
            )
    if not flat:
        return sp.csc_array((n_rows, 0)), np.empty(0, np.int64)
    tags, codes = encode(label_column(flat, len(flat)))
    Y = sp.csr_array((np.ones(len(flat)), codes, starts), shape=(n_rows, len(tags))).tocsc()
    Y.sum_duplicates()
    Y.data[:] = 1
    return Y, tags


def _is_whole(tag: Any) -> bool:
    return isinstance(tag, int | np.integer) or (isinstance(tag, float | np.floating) and tag.is_integer())


def _check_length(found: int, n_rows: int) -> None:
    if found != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has {found}. "
            "Give one row of labels for each."
        )


def sparse_flags(flags: Array) -> Any:
    """A boolean matrix as CSR of int64, in a fraction of the time of SciPy's conversion."""
    (n, K), places = flags.shape, np.flatnonzero(flags)
    starts = np.searchsorted(places, K * np.arange(n + 1))
    index = np.int32 if max(K, len(places)) < 2**31 else np.int64
    return sp.csr_array((np.ones_like(places), (places % K).astype(index), starts.astype(index)), (n, K))


def is_tagged_dataset(X: Input) -> bool:
    return isinstance(X, Dataset) and bool(X.detected.get("multilabel"))


def gather_tagged(dataset: Dataset, y: Input, sample_weight: Input) -> tuple[Any, Array, None]:
    """X, the tags and the weights of multilabel LIBSVM files. The dual solvers visit rows at random."""
    if y is not None or sample_weight is not None:
        raise ValueError("A Dataset holds its own labels and weights, so pass it alone.")
    batches, n_values = [], 0
    for batch in dataset.batches():
        batches.append(batch)
        n_values += batch.X.nnz
        require_room_for_table((n_values,), 1.5, f"Holding {dataset._name}", "Fit on fewer rows")
    if not batches:
        raise ValueError(f"{dataset._name} has no rows.")
    X = sp.vstack([batch.X for batch in batches], format="csr")
    return X, np.concatenate([batch.y for batch in batches]), None
