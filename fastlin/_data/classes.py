"""From the user's labels to sorted classes and int32 codes."""

import numpy as np
from sklearn.exceptions import DataConversionWarning

from fastlin._data.errors import RowError
from fastlin._data.vectors import as_labels, frozen, packed, sorted_distinct
from fastlin._kernels.labels import SMALL_LABELS, offset_codes, small_codes
from fastlin._runtime.threads import parallel_map
from fastlin._runtime.warn import warn
from fastlin._types import Array, Input

# Integer labels within this span are looked up in a table rather than sorted.
_TABLE_SPAN = 1 << 16
_LABELS_PER_TASK = 1 << 18
MOST_STREAM_CLASSES = 20_000
# A toy problem may well have a class for each row.
_FEW_CLASSES = 20


def label_column(y: Input, n_rows: int) -> Array:
    """Exactly one label for each row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(
            f"y should be a 1d array with one label for each row; got the string {y!r:.60}. Pass the column "
            "itself, or name it in fastlin.scan(path, target=...)."
        )
    if hasattr(type(y), "collect"):
        raise ValueError("y is a lazy frame. Call collect() once, and take X and y from its result.")
    labels = as_labels(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
        )
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array with one label for each row; got shape {labels.shape}.")
    if len(labels) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has {len(labels)} labels. "
            "Give one label for each row."
        )
    return labels


def classes_of_batches(given: Input, earlier: Array | None) -> Array:
    """The classes of a ``partial_fit`` call: those ``given`` at first, which later calls may only repeat."""
    declared = None if given is None else np.unique(as_labels(given, "classes"))
    if earlier is None:
        if declared is None:
            raise ValueError("classes must be passed on the first call to partial_fit: list every label.")
        return declared
    if declared is not None and declared.tolist() != earlier.tolist():
        raise ValueError(
            f"`classes={declared.tolist()}` is not the same as on last call to partial_fit, was: "
            f"{earlier.tolist()}. Leave it out after the first call, or start again with fit."
        )
    return earlier


def encode(labels: Array) -> tuple[Array, Array]:
    """The sorted distinct labels, and each label's position among them."""
    if labels.dtype.kind in "biu" and 0 <= labels[0] < SMALL_LABELS and (found := _encode_small(labels)):
        return found
    if labels.dtype.kind in "biuf":
        lowest, highest = int(labels.min()), int(labels.max())
        if highest - lowest < _TABLE_SPAN and max(-lowest, highest) < 2**53:
            codes, present = np.empty(len(labels), np.int32), np.zeros(highest - lowest + 1, np.int32)
            offset_codes(packed(labels, np.int64), lowest, codes, present)
            (used,) = present.nonzero()
            if len(used) < len(present):
                codes = (present.cumsum(dtype=np.int32) - 1)[codes]
            return (used + lowest).astype(labels.dtype), frozen(codes)
    if labels.dtype.kind == "O":  # Hashing Python strings is many times faster than sorting them.
        values = labels.tolist()
        position = {label: code for code, label in enumerate(sorted(set(values)))}
        codes = np.fromiter(map(position.__getitem__, values), np.int32, len(values))
        return np.array(list(position), dtype=object), frozen(codes)
    classes = sorted_distinct(labels)
    return classes, frozen(classes.searchsorted(labels).astype(np.int32))


def _encode_small(labels: Array) -> tuple[Array, Array] | None:
    """Most labels are 0, 1, 2..., which need only one read. None if some label is not that small."""
    codes, seen = np.empty(len(labels), np.int32), 0
    if len(labels) <= _LABELS_PER_TASK:
        seen = small_codes(packed(labels, np.int64), codes)
    else:
        spans = [slice(start, start + _LABELS_PER_TASK) for start in range(0, len(labels), _LABELS_PER_TASK)]
        for bits in parallel_map(
            lambda span: small_codes(packed(labels[span], np.int64), codes[span]), spans
        ):
            seen |= bits
    seen = int(seen)  # With the JIT off it is a NumPy integer.
    if seen >> SMALL_LABELS:
        return None
    used = [label for label in range(seen.bit_length()) if seen >> label & 1]
    if len(used) < seen.bit_length():
        codes = np.searchsorted(used, range(seen.bit_length())).astype(np.int32)[codes]
    return np.array(used, labels.dtype), frozen(codes)


def union(a: Array, b: Array) -> Array:
    """The sorted classes of two batches or models."""
    if _family(a) != _family(b):
        raise ValueError(
            f"Cannot merge models or batches whose labels are of different types: {a[:5].tolist()} and "
            f"{b[:5].tolist()}. Spell the labels in one way."
        )
    if {a.dtype.kind, b.dtype.kind} == {"i", "u"}:  # NumPy joins int64 and uint64 as floats, which round.
        labels = sorted({*a.tolist(), *b.tolist()})
        if labels[0] < 0 and labels[-1] >= 2**63:
            raise ValueError(f"No integer type holds both {labels[0]} and {labels[-1]}. Use text labels.")
        return np.array(labels, np.int64 if labels[-1] < 2**63 else np.uint64)
    return np.union1d(a, b)


def _family(labels: Array) -> str:
    return (
        "number"
        if labels.dtype.kind in "biuf"
        else "text"
        if labels.dtype.kind in "OUT"
        else labels.dtype.kind
    )


def check_class_count(classes: Array, n_rows: int, most_lone: int) -> None:
    """Warn of labels that look like identifiers, and refuse over ``most_lone`` of them.

    Time and memory grow with rows times classes, which for identifiers is the square of the rows.
    """
    if (count := len(classes)) <= _FEW_CLASSES:
        return
    found = f"y has {count:,} distinct labels in {n_rows:,} rows, such as {classes[:3].tolist()}"
    advice = "If it is an identifier or a measurement, choose another target or group its values."
    if 2 * count <= n_rows:
        if count > 4 * most_lone:
            warn(f"{found}. Each is a class, so this model will be slow. {advice}")
    elif count <= most_lone:
        warn(f"{found}: the number of unique classes is greater than 50% of the rows. {advice}")
    else:
        raise ValueError(
            f"{found}. With under two rows to a class, this model takes at most {most_lone:,} classes. "
            f"{advice}"
        )


def require_few_classes(classes: Array) -> None:
    if len(classes) > MOST_STREAM_CLASSES:
        raise ValueError(
            f"The labels have over {MOST_STREAM_CLASSES:,} distinct values, such as {classes[:3].tolist()}, "
            "which is the limit on classes. Is the target an identifier or a measurement?"
        )


def encode_as(labels: Array, classes: Array, listed_in: str = "the first call of partial_fit") -> Array:
    """Each label's position among known classes. ``listed_in`` tells the user where to add a class."""
    found, codes = encode(labels)
    position = {label: code for code, label in enumerate(classes.tolist())}
    unknown = [code for code, label in enumerate(found.tolist()) if label not in position]
    if unknown:
        row = int(np.argmax(np.isin(codes, unknown)))
        raise RowError(
            f"y has the label {found.tolist()[codes[row]]!r} (first ",
            row,
            f"), which is not among the classes {classes.tolist()}. List every class in {listed_in}.",
        )
    return frozen(np.array([position[label] for label in found.tolist()], np.int32)[codes])
