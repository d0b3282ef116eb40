"""A dataset for the length of one fit: parsed and checked once, and shuffled through a temporary file."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.batch_cache import BatchCache
from fastlin._data.dataset import Dataset, PartReader
from fastlin._data.part_rows import Labels, checked_part
from fastlin._data.parts import Part, State, Summary, rows_located
from fastlin._data.read_ahead import read_ahead
from fastlin._data.rows import csr, map_values, stack_rows
from fastlin._data.spool import Packed, Spool
from fastlin._data.table import ReadyTable
from fastlin._data.vectors import frozen
from fastlin._kernels.rows import Csr, Rows

# A shuffled pass draws pieces from all over the file into a window, so that sorted rows mix.
_PIECE_VALUES, _WINDOW_PIECES = 1 << 15, 128


class Replay:
    """See ``OrderedParts``."""

    def __init__(self, dataset: Dataset, verbose: bool) -> None:
        self._dataset = dataset = copy(dataset)
        dataset._verbose |= verbose
        self._cache = BatchCache(dataset._raw_parts, self._ready, bool(dataset._transforms))
        self._pieces: Spool | None = None
        self._codes: dict[Any, int] = {}

    def reduce(self, summarise: Callable[[Part], Summary]) -> Summary:
        return self._dataset._reduce(summarise, self._in_order())

    def fold(self, step: Callable[[State, Part], State], state: State, seed: int | None = None) -> State:
        with closing(
            self._dataset._shown(self._in_order() if seed is None else self._shuffled(seed))
        ) as parts:
            for part in parts:
                state = step(state, part)
        return state

    def close(self) -> None:
        self._cache.close()
        if self._pieces is not None:
            self._pieces.close()

    def _in_order(self) -> PartReader:
        return self._dataset._parts() if self._dataset._is_direct else self._cache()

    def _ready(self, part: Part) -> Part:
        """In the kernels' own form, which a later pass need not check or convert."""
        part = self._dataset._transformed(part)
        with rows_located(part):
            data = checked_part(part)
        assert data is not None
        table = ReadyTable(map_values(data.source.table.rows(0, data.source.n_rows), np.asarray))
        table.names = data.source.names
        return part._replace(X=table, y=Labels(data.classes, data.codes), weight=data.source.weight)

    def _shuffled(self, seed: int) -> PartReader:
        if self._pieces is None:
            self._pieces = Spool()
            self._cut(self._pieces)
        pieces, classes = self._pieces, np.fromiter(self._codes, object, len(self._codes))
        order = np.random.default_rng(seed).permutation(len(pieces))

        def window(number: int, positions: Iterable[int]) -> Part:
            X, codes, weight = zip(*(pieces[position] for position in positions), strict=True)
            labels = Labels(classes, frozen(np.concatenate(codes)))
            return Part(
                ReadyTable(stack_rows(_in_one_form(X))), labels, frozen(np.concatenate(weight)), number
            )

        windows = np.array_split(order, -(-len(order) // _WINDOW_PIECES))
        yield from read_ahead(window(*numbered) for numbered in enumerate(windows))

    def _cut(self, pieces: Spool) -> None:
        for part in self._in_order():
            data = checked_part(part)
            assert data is not None
            source, codes = data.source, self._codes
            lookup = np.array(
                [codes.setdefault(label, len(codes)) for label in data.classes.tolist()], np.int32
            )
            step = max(_PIECE_VALUES * source.n_rows // (source.n_values + source.n_rows), 1)
            for start in range(0, source.n_rows, step):
                y = lookup[data.codes[start : start + step]]
                X = map_values(source.table.rows(start, start + len(y)), np.asarray)
                weight = np.ones(len(y)) if source.weight is None else source.weight[start : start + step]
                try:
                    pieces.append(Packed((X, y, weight)))
                except OSError as error:
                    raise OSError(
                        f"Shuffling a dataset needs a temporary copy of its rows ({error}). Set TMPDIR to a "
                        "folder with more room, or use shuffle=False."
                    ) from error


def _in_one_form(pieces: Sequence[Rows]) -> Sequence[Rows]:
    """All sparse if any is, since batches may differ."""
    if not any(isinstance(X, Csr) for X in pieces):
        return pieces
    return [X if isinstance(X, Csr) else _sparse(X) for X in pieces]


def _sparse(dense: Rows) -> Csr:
    X = sp.csr_array(dense)
    return csr(X.data, X.indices, X.indptr, X.shape[1])
