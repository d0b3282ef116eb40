"""LIBSVM (SVMlight) files, whole or as a stream."""

import operator
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from fastlin._ext.libsvm import NO_QUERY
from fastlin._runtime.cached import cached_property
from fastlin._runtime.threads import parallel_map
from fastlin.io._readers.libsvm_blocks import ParsedBlock, ParsedRows, Rules, empty_rows, read_blocks
from fastlin.io._readers.limits import GREATEST_INDEX
from fastlin.io._readers.opening import open_bytes
from fastlin.io._readers.snapshot import Snapshot

if TYPE_CHECKING:
    from fastlin._data.streams.dataset import Dataset

File = str | os.PathLike[str] | BinaryIO
Base = bool | Literal["auto"]

_MOST_FEATURES = 2**31 - 1


def load_libsvm(
    f: File | int | Sequence[File],
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    zero_based: Base = "auto",
    query_id: bool = False,
    ignore_extra: bool = False,
) -> tuple[Any, ...]:
    """Read a LIBSVM (SVMlight) file into a sparse matrix and its labels.

    Parameters
    ----------
    f : path, binary file object, a list of them, or a file descriptor
        A path may be compressed with gzip, bz2, xz or zip. The rows of several files are joined.
    n_features : int, optional
        The number of columns; by default, as many as the greatest index needs. For a test file, pass
        the training matrix's.
    dtype : data type, default=np.float64
        Of X: float64, float32, or an integer type that holds every value exactly.
    zero_based : bool or "auto", default="auto"
        Whether indices start at 0 or at 1. With "auto", they start at 0 if any index is 0.
    query_id : bool, default=False
        Also return each row's ``qid``.
    ignore_extra : bool, default=False
        Leave out the entries beyond ``n_features``, which are otherwise an error.

    Returns
    -------
    X : CSR matrix of shape (n_samples, n_features)
    y : ndarray of float64
    query_id : ndarray of int64
        Only if asked for. It is empty if no row has one.
    """
    dtype = np.dtype(dtype)
    if dtype not in (np.float64, np.float32) and dtype.kind not in "iu":
        raise ValueError(f"dtype must be float64, float32 or an integer type; got {dtype}.")
    if type(f) is int:
        f = os.fdopen(f, "rb", closefd=False)
    files = _Files(_listed(f), n_features, zero_based, ignore_extra)
    rules = files.rules(zero_based)
    if dtype == np.float32:
        # Anything below this rounds to a finite float32.
        rules = rules._replace(largest_value=float(np.nextafter(2.0**128 - 2.0**103, 0)))
    blocks = list(files.blocks(rules))
    base, width = files.layout_of(blocks)
    top_index = max((block.top_index for block in blocks), default=-1)
    pieces = [block.rows for block in blocks] or [empty_rows(0, 0)]
    del blocks
    rows = _join(pieces, base, dtype, files.name)
    X = _matrix(rows, top_index + 1 - base, width)
    sklearn = sys.modules.get("sklearn")
    if sklearn is None or sklearn.get_config().get("sparse_interface") != "sparray":
        X = sp.csr_matrix(X)
    return (X, rows.labels, _queries(rows, files.name)) if query_id else (X, rows.labels)


def scan_libsvm(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    n_features: int | None = None,
    zero_based: Base = "auto",
    ignore_extra: bool = False,
    multilabel: bool = False,
    needs_label: bool = True,
    snapshot: Snapshot | None = None,
) -> "Dataset":
    """The files as a Dataset. Unless ``needs_label``, a row may lack its label, which is then NaN."""
    files = _Files(_listed(paths), n_features, zero_based, ignore_extra, needs_label, multilabel)
    return files.dataset(snapshot or Snapshot(map(_name, files.files)))


def _listed(files: Any) -> list[File]:
    listed = list(files) if isinstance(files, list | tuple) else [files]
    if not listed or not all(isinstance(f, str | os.PathLike) or hasattr(f, "read") for f in listed):
        raise ValueError(f"Expected a path, a binary file object or a list of them; got {files!r:.60}.")
    return listed


def _name(file: File) -> str:
    return os.fspath(file) if isinstance(file, str | os.PathLike) else str(getattr(file, "name", "the file"))


@dataclass(frozen=True)
class _Files:
    """Files that share one base and one width."""

    files: list[File]
    n_features: int | None
    zero_based: Base
    ignore_extra: bool
    needs_label: bool = True
    multilabel: bool = False
    is_for_model: bool = False

    def __post_init__(self) -> None:
        n: Any = self.n_features
        if n is not None and (
            isinstance(n, bool) or not hasattr(n, "__index__") or not 0 < n <= _MOST_FEATURES
        ):
            raise ValueError(f"n_features must be an integer from 1 to {_MOST_FEATURES:,}; got {n!r}.")
        if self.multilabel not in (True, False):
            raise ValueError(f"multilabel must be True or False; got {self.multilabel!r}.")
        if self.zero_based not in (True, False, "auto"):
            raise ValueError(f"zero_based must be True, False or 'auto'; got {self.zero_based!r}.")

    @property
    def name(self) -> str:
        return _name(self.files[0]) + (f" and {len(self.files) - 1} more" if len(self.files) > 1 else "")

    def rules(self, zero_based: Base) -> Rules:
        base = 0 if zero_based else 1
        if self.n_features is None:
            greatest = GREATEST_INDEX
            too_great = f"is beyond the limit of {greatest:,}. If it is no mistake, pass n_features."
        elif self.ignore_extra:
            greatest, too_great = _MOST_FEATURES - 1, f"is beyond the limit of {_MOST_FEATURES - 1:,}."
        else:
            greatest = min(int(self.n_features) - (zero_based != "auto" and not base), _MOST_FEATURES - 1)
            too_great = self._too_wide(zero_based != "auto" and not base)
        needs_label = self.needs_label and not self.multilabel
        return Rules(base, greatest, too_great, needs_label=needs_label, multilabel=self.multilabel)

    def _too_wide(self, starts_at_zero: bool) -> str:
        width = (
            f"the model's {self.n_features} features"
            if self.is_for_model
            else f"n_features={self.n_features}"
        )
        counted = ", counted from 0" if starts_at_zero else ""
        return f"is beyond {width}{counted}. To leave such entries out, pass ignore_extra=True."

    def blocks(self, rules: Rules, indices_only: bool = False) -> Any:
        for file in self.files:
            if isinstance(file, str | os.PathLike):
                with open_bytes(file) as opened:
                    yield from read_blocks(opened, _name(file), rules, indices_only)
            else:
                yield from read_blocks(file, _name(file), rules, indices_only)

    def layout_of(self, blocks: list[ParsedBlock]) -> tuple[int, int]:
        """The first column's index, and the number of columns."""
        is_auto = self.zero_based == "auto"
        base = 0 if (any(block.has_zero for block in blocks) if is_auto else self.zero_based) else 1
        top = max(blocks, key=lambda block: block.top_index, default=None)
        needed = top.top_index + 1 - base if top else 0
        if self.n_features is None:
            return base, max(needed, 1)
        if top and needed > self.n_features and not self.ignore_extra:
            raise ValueError(f"{top.top_place}: index {top.top_index} {self._too_wide(not base)}")
        return base, operator.index(self.n_features)

    @cached_property
    def layout(self) -> tuple[int, int]:
        """The base and the width, from a pass that skips the values if the options leave one open."""
        seen = []
        if self.n_features is None or self.zero_based == "auto":
            with closing(self.blocks(self.rules(self.zero_based), indices_only=True)) as blocks:
                for block in blocks:
                    seen.append(block)
                    if block.has_zero and self.n_features is not None:
                        break
        return self.layout_of(seen)

    def dataset(self, snapshot: Snapshot) -> "Dataset":
        from fastlin._data.streams.dataset import Dataset

        dataset = Dataset._of(snapshot.guard(self._batches), name=self.name, detected=_Detected(self))
        dataset._for_model = partial(self._for_model, snapshot)
        return dataset

    def _for_model(self, snapshot: Snapshot, model: Any) -> "Dataset":
        """The files for a fitted model, which may know its training file's base. Given options win."""
        base: Any = getattr(model, "zero_based_", "auto") if self.zero_based == "auto" else self.zero_based
        if self.n_features is not None:
            return replace(self, zero_based=base).dataset(snapshot)
        return replace(self, n_features=model.n_features_in_, zero_based=base, is_for_model=True).dataset(
            snapshot
        )

    def _batches(self) -> Iterator[Any]:
        from fastlin._data.streams.dataset import Batch

        base, width = self.layout
        for block in self.blocks(replace(self, n_features=width).rules(not base)):
            rows = block.rows
            if base:
                np.subtract(rows.indices, 1, out=rows.indices)
            labels = rows.labels if block.tags is None else block.tags
            yield Batch(_matrix(rows, block.top_index + 1 - base, width), labels)


class _Detected(Mapping[str, Any]):
    """Reads the files only when the base or the width is asked for."""

    def __init__(self, files: _Files) -> None:
        self._files = files
        self._keys = ("format", "n_features", "zero_based", *["multilabel"] * bool(files.multilabel))

    def __getitem__(self, key: str) -> Any:
        if key == "format":
            return "libsvm"
        if key not in self._keys:
            raise KeyError(key)
        if key == "multilabel":
            return True
        base, width = self._files.layout
        return width if key == "n_features" else base == 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return repr(dict(self))


def _join(pieces: list[ParsedRows], base: int, dtype: np.dtype[Any], name: str) -> ParsedRows:
    """Empties the list as it goes, so that the entries are never held twice."""
    if len(pieces) == 1 and dtype == np.float64:
        np.subtract(pieces[0].indices, base, out=pieces[0].indices)
        return pieces[0]
    starts = np.cumsum([0, *(len(piece.values) for piece in pieces)])
    by_row: list[Any] = [np.concatenate([piece[k] for piece in pieces]) for k in range(3)]
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype)

    def move(k: int) -> None:
        piece, pieces[k], span = pieces[k], empty_rows(0, 0), slice(starts[k], starts[k + 1])
        np.subtract(piece.indices, base, out=indices[span])
        with np.errstate(invalid="ignore", under="ignore"):
            values[span] = piece.values
        if dtype.kind != "f" and len(lost := piece.values[values[span] != piece.values]):
            raise ValueError(
                f"{name} has the value {lost[0]}, which {dtype} cannot hold. Use dtype=np.float64."
            )

    parallel_map(move, range(len(pieces)))
    return ParsedRows._make([*by_row, indices, values])


def _matrix(rows: ParsedRows, needed: int, width: int) -> Any:
    starts = np.zeros(len(rows.lengths) + 1, np.int32 if len(rows.values) < 2**31 else np.int64)
    np.cumsum(rows.lengths, dtype=starts.dtype, out=starts[1:])
    X = sp.csr_array((rows.values, rows.indices, starts), shape=(len(rows.lengths), max(needed, width)))
    return X[:, :width] if needed > width else X


def _queries(rows: ParsedRows, name: str) -> NDArray[np.int64]:
    lacking = rows.queries == NO_QUERY
    if lacking.any() and not lacking.all():
        raise ValueError(f"{name}: row {lacking.argmax()} (from 0) has no qid, though others have one.")
    return rows.queries[~lacking]
