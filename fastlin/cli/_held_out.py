"""The rows on which a penalty is chosen: a share of the training file, or those of ``--validation``."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from fastlin._data.streams.dataset import Batch, Dataset
from fastlin._types import Array, Floats
from fastlin.cli._arguments import SCAN_FLAGS
from fastlin.cli._labels import LabelCodes
from fastlin.cli._matching import rows_to_evaluate
from fastlin.cli._reading import given_options
from fastlin.cli._saved import SavedModel
from fastlin.io._readers.paths import detect_format, find_files

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def weighted_by_class(rows: Dataset, classes: Array, factors: Floats | None) -> Dataset:
    if factors is None:
        return rows

    def read() -> Iterator[Batch]:
        for X, y, weight in rows.batches():
            yield Batch(X, y, factors[classes.searchsorted(y)] * (1 if weight is None else weight))

    return _derived(rows, read)


def _is_held(ranks: Array, share: float) -> Array:
    """By a row's rank in its class. Multiples of the golden ratio spread evenly, and have no period."""
    return (ranks + 1) * _GOLDEN_RATIO % 1 < share


def one_side(rows: Dataset, classes: Array, share: float, is_held: bool) -> Dataset:
    """The held-out rows or the others, however the file is cut. A class's first four rows are never held."""

    def read() -> Iterator[Batch]:
        seen = np.zeros(len(classes), np.int64)
        for batch in rows.batches():
            codes = classes.searchsorted(batch.y)
            order, counts = codes.argsort(kind="stable"), np.bincount(codes, minlength=len(classes))
            ranks = np.empty(len(codes), np.int64)
            ranks[order] = np.arange(len(codes)) + np.repeat(seen - (counts.cumsum() - counts), counts)
            seen += counts
            yield _taken(batch, _is_held(ranks, share) == is_held)

    return _derived(rows, read)


def _taken(batch: Batch, is_kept: Array) -> Batch:
    X, y, weight = batch
    X = X.filter(is_kept) if hasattr(X, "column_names") else X[is_kept]
    return Batch(X, y[is_kept], None if weight is None else weight[is_kept])


def _derived(rows: Dataset, read: Callable[[], Iterator[Batch]]) -> Dataset:
    return Dataset._of(read, name=rows._name, reads_ahead=False)


@contextmanager
def validation_rows(args: Namespace, saved: SavedModel) -> Iterator[tuple[Dataset, int]]:
    """Matched as for ``evaluate``, and parsed once. Rows whose label is no class are left out."""
    flags = {"data": args.validation, "target": None}
    if not args.format and detect_format(list(find_files(args.validation))) != given_options(args)["format"]:
        flags |= dict.fromkeys(SCAN_FLAGS)
    codes, n_classes = LabelCodes(saved.classes, args.map_label, args.map_near), len(saved.classes)
    with rows_to_evaluate(Namespace(**vars(args) | flags), saved).cached() as rows:
        found = Counter[int]()
        for _, y, _ in rows.batches():
            found.update(dict(enumerate(np.bincount(codes.encode(y)).tolist())))
        counts = np.array([found[code] for code in range(len(codes.labels))])
        codes.report(counts, args.quiet, "Those rows of --validation are left out.")

        def read() -> Iterator[Batch]:
            for batch in rows.batches():
                true = codes.encode(batch.y)
                X, true, weight = _taken(batch._replace(y=true), true < n_classes)
                yield Batch(X, saved.classes[true], weight)

        yield _derived(rows, read), int(counts[:n_classes].sum())
