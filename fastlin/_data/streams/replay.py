"""Rows for the length of one fit: read again from a temporary file, and shuffled through another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import partial
from operator import iadd
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.memory.table import ReadyTable
from fastlin._data.rows import csr, map_values, stack_rows, stored_values, take_rows
from fastlin._data.streams.batch_cache import BatchCache
from fastlin._data.streams.dataset import Dataset, PartReader
from fastlin._data.streams.part_rows import Labels, checked_part
from fastlin._data.streams.parts import Part, Parts, State, reduce_parts, rows_located
from fastlin._data.streams.read_ahead import read_ahead
from fastlin._data.streams.spool import Packed, Spool
from fastlin._data.streams.survey import Survey
from fastlin._data.vectors import frozen
from fastlin._kernels.rows import Csr, Rows
from fastlin._runtime.threads import Merged
from fastlin._types import Array, Floats

_PIECE_VALUES, _WINDOW_PIECES = 1 << 15, 128
# An engine's rows are fetched in about this many passes. Each fetches at least a window, and at most this
# many values.
_LOADS, _MOST_LOAD_VALUES = 16, 1 << 27

LabelledRows = tuple[Rows, Array, Floats]  # Rows, the codes of their labels, and their weights.


class Replay:
    """A dataset, parsed and checked once. See ``OrderedParts``."""

    def __init__(self, dataset: Dataset, verbose: bool) -> None:
        self._dataset = dataset = copy(dataset)
        dataset._verbose |= verbose
        self._cache = BatchCache(dataset._raw_parts, self._ready, bool(dataset._transforms))
        self._shuffle = _Shuffle(self._in_order)

    def reduce(self, summarise: Callable[[Part], Merged]) -> Merged:
        return self._dataset._reduce(summarise, self._in_order())

    def fold(self, step: Callable[[State, Part], State], state: State, seed: int | None = None) -> State:
        parts = self._in_order() if seed is None else self._shuffle.windows(seed)
        return _folded(step, state, self._dataset._shown(parts))

    def survey(self) -> Survey | None:
        if (labels := self._dataset._labels_alone()) is None:
            return reduce_parts(self, Survey.of)
        counted = reduce_parts(labels, Survey.of)
        with closing(self._in_order()) as parts:
            for part in parts:
                with rows_located(part):
                    own = Survey.of(part)
                if own is not None and own.totals.any():
                    n_values = int(counted.counts.sum()) * own.columns.count
                    return replace(counted, columns=own.columns, origin=own.origin, n_values=n_values)
        return None

    def close(self) -> None:
        self._cache.close()
        self._shuffle.close()

    def _in_order(self) -> PartReader:
        return self._dataset._parts() if self._dataset._is_direct else self._cache()

    def _ready(self, part: Part) -> Part:
        part = self._dataset._transformed(part)
        with rows_located(part):
            return _ready(part)


class ShuffledParts:
    """An engine's rows, fetched once and mixed. See ``OrderedParts``; here ``fold`` needs a seed."""

    def __init__(self, parts: Parts, n_values: int) -> None:
        self.reduce, self._parts, self._n_values = parts.reduce, parts, n_values
        self._shuffle = _Shuffle(self._fetched)

    def fold(self, step: Callable[[State, Part], State], state: State, seed: int | None = None) -> State:
        assert seed is not None
        return _folded(step, state, self._shuffle.windows(seed))

    def close(self) -> None:
        self._shuffle.close()

    def _fetched(self) -> Iterator[Part]:
        size = min(max(self._n_values // _LOADS, _PIECE_VALUES * _WINDOW_PIECES), _MOST_LOAD_VALUES)
        n_loads = self._n_values // size + 1
        for load in range(n_loads):
            yield from reduce_parts(self._parts, partial(_loaded, load, n_loads), iadd) or ()


def _loaded(load: int, n_loads: int, part: Part) -> list[Part] | None:
    return [_ready(part)] if part.number % n_loads == load else None


def _ready(part: Part) -> Part:
    """In the kernels' own form, which a later pass need not check or convert."""
    data = checked_part(part)
    assert data is not None
    table = ReadyTable(map_values(data.source.table.rows(0, data.source.n_rows), np.asarray))
    table.schema = data.source.schema
    return part._replace(X=table, y=Labels(data.classes, data.codes), weight=data.source.weight)


def _folded(step: Callable[[State, Part], State], state: State, parts: PartReader) -> State:
    with closing(parts):
        for part in parts:
            state = step(state, part)
    return state


class _Shuffle:
    """An external shuffle. Each stretch of rows is dealt into pieces, and each window gets its share.

    So a window is an even sample of all the rows, however they were sorted and however rare a class is.
    """

    def __init__(self, read: Callable[[], Iterable[Part]]) -> None:
        self._read = read
        self._pieces: Spool | None = None
        self._codes: dict[Any, int] = {}
        self._n_windows = 0

    def windows(self, seed: int) -> PartReader:
        if self._pieces is None:
            self._pieces = Spool()
            self._deal(self._pieces)
        pieces, classes = self._pieces, np.fromiter(self._codes, object, len(self._codes))
        places = np.arange(len(pieces) + -len(pieces) % self._n_windows).reshape(-1, self._n_windows)

        def window(number: int, positions: Array) -> Part:
            X, codes, weight = _stacked([pieces[position] for position in positions[positions < len(pieces)]])
            return Part(ReadyTable(X), Labels(classes, codes), weight, number)

        hands = np.random.default_rng(seed).permuted(places, axis=1).T
        yield from read_ahead(window(*numbered) for numbered in enumerate(hands))

    def close(self) -> None:
        if self._pieces is not None:
            self._pieces.close()

    def _deal(self, pieces: Spool) -> None:
        rng = np.random.default_rng(0)
        for (X, codes, weight), is_last in self._stretches():
            self._n_windows += 1
            count = 1 if is_last and self._n_windows == 1 else min(_WINDOW_PIECES, len(codes))
            for rows in np.array_split(rng.permutation(len(codes)), count):
                try:
                    pieces.append(Packed((take_rows(X, rows), codes[rows], weight[rows])))
                except OSError as error:
                    raise OSError(
                        f"Shuffling these rows needs a temporary copy of them ({error}). Set TMPDIR to a "
                        "folder with more room, or use shuffle=False on rows that are mixed already."
                    ) from error
            del X  # So that the next stretch is not held beside this one.

    def _stretches(self) -> Iterator[tuple[LabelledRows, bool]]:
        """Consecutive rows, as many as a window holds, and whether they are the last."""
        held: list[LabelledRows] = []
        size = 0
        for piece in self._slices():
            if size >= _PIECE_VALUES * _WINDOW_PIECES:
                stretch, held, size = _stacked(held), [], 0
                yield stretch, False
                del stretch
            held.append(piece)
            size += stored_values(piece[0]).size + len(piece[1])
        yield _stacked(held), True

    def _slices(self) -> Iterator[LabelledRows]:
        for part in self._read():
            data = checked_part(part)
            assert data is not None
            source, codes = data.source, self._codes
            lookup = np.array(
                [codes.setdefault(label, len(codes)) for label in data.classes.tolist()], np.int32
            )
            step = max(_PIECE_VALUES * source.n_rows // (source.n_values + source.n_rows), 1)
            for start in range(0, source.n_rows, step):
                rows = np.arange(start, min(start + step, source.n_rows))
                # These are copies, since a reader may reuse its buffer.
                weight = np.ones(len(rows)) if source.weight is None else source.weight[rows]
                yield source.table.take(rows), lookup[data.codes[rows]], weight


def _stacked(pieces: Sequence[LabelledRows]) -> LabelledRows:
    X, codes, weight = zip(*pieces, strict=True)
    return stack_rows(_in_one_form(X)), frozen(np.concatenate(codes)), frozen(np.concatenate(weight))


def _in_one_form(pieces: Sequence[Rows]) -> Sequence[Rows]:
    """All sparse if any is, since batches may differ."""
    if not any(isinstance(X, Csr) for X in pieces):
        return pieces
    return [X if isinstance(X, Csr) else _sparse(X) for X in pieces]


def _sparse(dense: Rows) -> Csr:
    X = sp.csr_array(dense)
    return csr(X.data, X.indices, X.indptr, X.shape[1])
