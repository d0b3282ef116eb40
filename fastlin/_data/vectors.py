"""One value per row: labels and weights, checked. Needs NumPy alone, so that metrics start quickly."""

import numbers
import sys
from typing import Any

import numpy as np

from fastlin._data.dask.order import is_dask, require_fixed_order
from fastlin._data.errors import RowError
from fastlin._types import Array, Floats, Input

# DLPack's device types: the CPU's own memory, and the same when CUDA or ROCm has pinned it.
_HOST_DEVICES = (1, 3, 11)
_CUDA = 2
_MOST_WEIGHT = 1e300
_EXPORT_ERRORS = (BufferError, RuntimeError, TypeError, ValueError)


def frozen(array: Array) -> Array:
    """A read-only view. Kernels then see one type, and cannot change the caller's data."""
    view = array.view()
    view.setflags(write=False)
    return view


def packed(array: Array, dtype: Any) -> Array:
    """Read-only, aligned and C-ordered, as kernels need; a copy only if it was not."""
    array = np.ascontiguousarray(array, dtype)
    return frozen(array if array.flags.aligned else array.copy())


def as_array(values: Input, name: str) -> Array:
    """An ndarray from a list, a tensor, or a pandas, Polars or Arrow column; no copy where possible."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        row = np.argwhere(values.mask)[0][0]
        raise RowError(f"{name} has a masked value (first ", row, "). Fill it, or drop those rows.")
    if _is_tensor(values):
        return _from_tensor(values, name)
    if is_dask(values):
        require_fixed_order(values, name)
    try:
        array = np.asarray(_decoded(values))
    except (ValueError, TypeError, RuntimeError) as error:
        if isinstance(error, ValueError) and not hasattr(values, "__array__"):
            raise ValueError(f"{name} has rows of different lengths. Give each the same width.") from error
        raise _unreadable(name, error) from error
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        # NumPy would turn the numbers and NaN in a list of strings into text.
        objects = np.array(values, dtype=object)
        text = str if array.dtype.kind == "U" else bytes
        if not all(issubclass(kind, text) for kind in set(map(type, objects.flat))):
            return objects
    return _unrounded(array, values) if isinstance(values, list | tuple) else array


def _decoded(values: Input) -> Input:
    """An Arrow column without its dictionary, through which NumPy would take a null for one of the values."""
    if (arrow := sys.modules.get("pyarrow")) is None:
        return values
    if hasattr(type(values), "to_native"):  # Unwrap a Narwhals object.
        values = values.to_native()
    if isinstance(values, arrow.Table | arrow.RecordBatch):
        return arrow.table([_decoded(column) for column in values.columns], values.column_names)
    if isinstance(values, arrow.Array | arrow.ChunkedArray) and arrow.types.is_dictionary(values.type):
        return values.cast(values.type.value_type)
    return values


def _unrounded(array: Array, values: Any) -> Array:
    """NumPy makes floats of Python integers on both sides of 2**63, which merges labels such as hashes."""
    is_suspect = array.ndim == 1 and array.dtype.kind == "f" and len(array) and array.max() >= 2**63
    if is_suspect and array.min() >= 0 and all(isinstance(value, numbers.Integral) for value in values):
        return np.array([int(value) for value in values], np.uint64)
    return array


def _is_tensor(values: Input) -> bool:
    """Whether it comes by DLPack, or from a GPU. Arrow's arrays offer DLPack too, but not for every type."""
    kind = type(values)
    if issubclass(kind, np.ndarray) or hasattr(kind, "__arrow_c_array__"):
        return False
    return hasattr(kind, "__dlpack__") or hasattr(kind, "__cuda_array_interface__")


def _from_tensor(tensor: Any, name: str) -> Array:
    try:
        device = int(tensor.__dlpack_device__()[0]) if hasattr(tensor, "__dlpack_device__") else None
        if device is None and not hasattr(tensor, "__dlpack__"):
            device = _CUDA
        if device is None or device in _HOST_DEVICES:
            return _host_array(tensor)
    except _EXPORT_ERRORS as error:
        raise _unreadable(name, error) from error
    raise ValueError(
        f"{name} is on another device (DLPack device type {device}), but fastlin reads CPU memory only. "
        "Move it first: in PyTorch, with .cpu()."
    )


def _host_array(tensor: Any) -> Array:
    if getattr(tensor, "is_neg", bool)() is True:  # PyTorch negates lazily, and DLPack would lose the sign.
        tensor = tensor.resolve_neg()
    try:
        return np.from_dlpack(tensor)
    except _EXPORT_ERRORS:
        # DLPack has no text, and its older versions have no read-only memory.
        if not (hasattr(tensor, "__array__") or hasattr(tensor, "__array_interface__")):
            raise
        return np.asarray(tensor)


def _unreadable(name: str, error: Exception) -> ValueError:
    return ValueError(
        f"{name} cannot be read as an array: {str(error).rstrip('.')}. A tensor must be dense, on the CPU, "
        "free of gradients and of a type that NumPy has: in PyTorch, use .detach().cpu().float()."
    )


def as_labels(values: Input, name: str = "y") -> Array:
    """Labels of any shape as bools, integers, whole floats, or strings; none may be missing."""
    labels = as_array(values, name)
    if labels.dtype.kind in "OT":
        labels = _unboxed(labels.astype(object, copy=False), name)
    if labels.dtype.kind == "f":
        _require_whole(labels, name)
    elif labels.dtype.kind in "mM":
        _refuse_missing(np.isnat(labels), name)
    elif labels.dtype.kind not in "biuUSO":
        problem = "Complex data not supported" if labels.dtype.kind == "c" else "Unknown label type"
        raise ValueError(f"{problem}: {name} has dtype {labels.dtype}. Use integers, strings or bools.")
    return labels


def sorted_distinct(*parts: Array) -> Array:
    """The distinct labels of some vectors. NumPy's unique hashes numbers, which is far slower than a sort."""
    labels = np.concatenate(parts)
    if labels.dtype.kind not in "iuf" or not len(labels):
        return np.unique(labels)
    labels.sort()
    return labels[np.concatenate([[True], labels[1:] != labels[:-1]])]


def is_missing(value: Any) -> bool:
    """Whether one cell is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA refuses to be a bool.
        return True


def _unboxed(objects: Array, name: str) -> Array:
    kinds = set(map(type, objects.flat))
    if all(issubclass(kind, str) for kind in kinds):
        return objects
    _refuse_missing(np.asarray(np.frompyfunc(is_missing, 1, 1)(objects), bool), name)
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return as_array(objects.tolist(), name)
    found = ", ".join(sorted(kind.__name__ for kind in kinds))
    raise ValueError(f"Unknown label type: {name} holds {found}. Use only strings or only integers.")


def _require_whole(labels: Array, name: str) -> None:
    unfit = (labels != np.trunc(labels)) | np.isinf(labels)
    if not unfit.any():
        return
    _refuse_missing(np.isnan(labels), name)
    row = np.argwhere(unfit)[0][0]
    problem = "contains infinity" if np.isinf(labels[unfit][0]) else "is continuous"
    raise RowError(
        f"Unknown label type: {name} {problem} ({labels[unfit][0]} ",
        row,
        "), but class labels are "
        "needed. Cut scores at a threshold, or give the classes as integers or strings.",
    )


def _refuse_missing(missing: Array, name: str) -> None:
    if missing.any():
        row = np.argwhere(np.atleast_1d(missing))[0][0]
        raise RowError(
            f"{name} contains NaN or another missing label (first ", row, "). Drop or label those rows."
        )


def as_floats(values: Input, name: str) -> Floats:
    """Numbers of any shape as float64; a missing one becomes NaN."""
    array = as_array(values, name)
    if array.dtype.kind == "O":
        array = np.where(np.frompyfunc(is_missing, 1, 1)(array), np.nan, array)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}. Use real numbers.")
    try:
        return array.astype(np.float64, copy=False)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers: {error}. Encode text as numbers first.") from error


def as_row_values(values: Input, n_rows: int, name: str) -> Floats:
    """One finite float64 for each row, read-only; a single number stands for every row."""
    array = as_floats(values, name)
    if array.ndim == 0:
        array = np.full(n_rows, array)
    if array.shape != (n_rows,):
        raise ValueError(
            f"{name} has shape {array.shape}, but the data has {n_rows} rows: inconsistent numbers of "
            "samples. Give one value for each row."
        )
    if not np.isfinite(array).all():
        row = int(np.argmin(np.isfinite(array)))
        found = "NaN" if np.isnan(array[row]) else "infinity"
        raise RowError(f"{name} contains {found} (first ", row, "). Replace it, or drop those rows.")
    return packed(array, np.float64)


def require_summable(weight: Floats, name: str) -> float:
    """Raise if sums of these weights could overflow; returns the greatest."""
    greatest = float(weight.max(initial=0.0))
    if greatest * len(weight) > _MOST_WEIGHT and not (weight / _MOST_WEIGHT).sum() <= 1:
        raise ValueError(f"{name} sums to more than 1e300. Divide the weights by a constant.")
    return greatest


def as_weights(
    values: Input, n_rows: int, name: str = "sample_weight", *, may_be_all_zero: bool = False
) -> Floats | None:
    """Finite weights of zero or more, not all zero; None stays None."""
    if values is None:
        return None
    weight = as_row_values(values, n_rows, name)
    if weight.min(initial=0.0) < 0:
        row = int(np.argmax(weight < 0))
        raise RowError(
            f"Negative values in data passed to `{name}` (first ",
            row,
            f": {weight[row]}). Use 0 to leave a row out.",
        )
    if require_summable(weight, name) == 0 and n_rows and not may_be_all_zero:
        raise ValueError(
            f"All weights in {name} are zero. Sample weights must contain at least one non-zero number."
        )
    return weight
