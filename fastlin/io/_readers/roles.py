"""Which columns are features, labels and weights, and what makes a label or a weight usable."""

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.streams.dataset import Batch
from fastlin._runtime.warn import warn

BATCH_BYTES = 16 << 20


class Roles(NamedTuple):
    features: list[str]
    target: str | None
    weight: str | None
    types: dict[str, str]

    @property
    def needed(self) -> list[str]:
        return [*self.features, *(name for name in (self.target, self.weight) if name is not None)]


@dataclass
class RoleOptions:
    """`scan`'s arguments of the same names."""

    target: Any = None
    weight: Any = None
    columns: Sequence[Any] | None = None
    types: Mapping[Any, str] = field(default_factory=dict)

    def mentioned(self) -> list[Any]:
        return [
            key for key in (self.target, self.weight, *(self.columns or ()), *self.types) if key is not None
        ]

    def names(self) -> set[str]:
        return {key for key in self.mentioned() if isinstance(key, str)}

    def resolve(self, names: list[str], path: str, left_out: Collection[str] = ()) -> Roles:
        """``left_out`` are the columns that are no features unless they are asked for."""
        known = set(names)

        def find(key: Any, option: str) -> str:
            if isinstance(key, str) and key in known:
                return key
            if (
                isinstance(key, Integral)
                and not isinstance(key, bool)
                and -len(names) <= int(key) < len(names)
            ):
                return names[int(key)]
            raise ValueError(f"{path} has no column {key!r} (named in {option}=). {_describe(names, key)}")

        target = None if self.target is None else find(self.target, "target")
        weight = None if self.weight is None else find(self.weight, "weight")
        if self.columns is None:
            features = [name for name in names if name not in (target, weight) and name not in left_out]
        else:
            features = [find(key, "columns") for key in self.columns]
        roles = Roles(
            features, target, weight, {find(key, "types"): kind for key, kind in self.types.items()}
        )
        if len(set(roles.needed)) < len(roles.needed):
            twice = next(name for name in roles.needed[::-1] if roles.needed.count(name) > 1)
            raise ValueError(f"Column {twice!r} is named twice among columns=, target= and weight=.")
        if not features:
            raise ValueError(f"{path} has no column left to be a feature. {_describe(names, None)}")
        return roles

    def check_agreement(self, roles: Roles, first: str, path: str, names: Collection[str]) -> None:
        """That a further file has the first file's columns, in any order."""
        needed, present = set(roles.needed), set(names)
        lacking = [name for name in roles.needed if name not in present]
        extra = [name for name in names if name not in needed and self.columns is None]
        if lacking or extra:
            has, lacks = (first, path) if lacking else (path, first)
            raise ValueError(
                f"{has} has the column {(lacking or extra)[0]!r} and {lacks} does not. "
                "Pass columns= to read only those that all files have."
            )


def _describe(names: list[str], key: Any) -> str:
    by_lower = {name.lower(): name for name in names}
    close = difflib.get_close_matches(key.lower(), by_lower, 1) if isinstance(key, str) else []
    listed = ", ".join(repr(name[:40]) for name in names[:25]) + ", ..." * (len(names) > 25)
    return f"Its columns are {listed}." + (f" Did you mean {by_lower[close[0]]!r}?" if close else "")


class LocatedBatch(NamedTuple):
    """A batch as it was read. A missing label is NaN, or is marked in ``is_unlabeled``."""

    batch: Batch
    # Names the place of the "target" or the "weight" of a row.
    locate: Callable[[int, str], str]
    is_unlabeled: np.ndarray | None = None
    advice: str = ""
    path: str = ""


def labels_of(column: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """An Arrow array as NumPy labels whose type does not depend on nulls, and where its nulls are."""
    is_null = column.is_null().to_numpy(zero_copy_only=False) if column.null_count else None
    if str(column.type) in ("string", "large_string", "binary"):
        # One Python string for each class, not for each row.
        coded = column.dictionary_encode(null_encoding="encode")
        return coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()], is_null
    if is_null is not None and str(column.type).startswith(("int", "uint", "bool")):
        column = column.fill_null(False if str(column.type) == "bool" else 0)
    return column.to_numpy(zero_copy_only=False, writable=True), is_null


def usable_batches(read: Callable[[], Iterable[LocatedBatch]], skip: bool) -> Callable[[], Iterator[Batch]]:
    """Refuse the rows without a label or a valid weight, or skip them and say so after the first pass."""
    is_reported = False

    def batches() -> Iterator[Batch]:
        nonlocal is_reported
        skipped, total, first = 0, 0, ""
        for rows in read():
            X, y, weight = rows.batch
            is_unlabeled = np.zeros(len(X), bool) if rows.is_unlabeled is None else rows.is_unlabeled
            if y is not None and y.dtype.kind == "f":
                is_unlabeled = is_unlabeled | ~np.isfinite(y)
            is_bad = is_unlabeled if weight is None else is_unlabeled | ~(np.isfinite(weight) & (weight >= 0))
            total += len(X)
            if is_bad.any():
                row = int(is_bad.argmax())
                first = first or _fault(rows, row, is_unlabeled[row])
                if not skip:
                    advice = rows.advice if is_unlabeled[row] else ""
                    raise ValueError(f"{first}. Pass skip_unlabeled=True to leave out such rows{advice}.")
                skipped, keep = skipped + int(is_bad.sum()), ~is_bad
                X = X[keep] if isinstance(X, np.ndarray) else X.filter(keep)
                y, weight = (None if values is None else values[keep] for values in (y, weight))
            if len(X):
                yield Batch(X, y, weight)
        if skipped and not is_reported:
            is_reported = True
            warn(f"{skipped:,} of {total:,} rows were skipped, as skip_unlabeled allows. The first: {first}.")

    return batches


def _fault(rows: LocatedBatch, row: int, is_unlabeled: bool) -> str:
    if is_unlabeled:
        return f"{rows.locate(row, 'target')}: the label is missing"
    weight = rows.batch.weight[row]
    problem = "missing" if np.isnan(weight) else f"{weight:g}, but must be finite and not negative"
    return f"{rows.locate(row, 'weight')}: the weight is {problem}"
