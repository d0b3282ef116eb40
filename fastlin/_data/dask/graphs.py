"""Dask collections as plain task graphs, with one key for each partition of rows."""

import math
import uuid
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.dask.order import has_shuffle, is_dask, require_one_order, require_unsorted_alike
from fastlin._data.streams.parts import count_rows
from fastlin._data.vectors import as_array

TaskGraph = dict[Any, Any]


class Partitioned(NamedTuple):
    """X, the labels or the weights. ``starts`` has each partition's first row, then the number of rows."""

    name: str
    keys: list[Any]
    starts: list[int] | None
    # Values that are not on Dask: an array or a scalar. ``keys`` is empty until they are partitioned.
    in_memory: Any = None


def constant(value: Any) -> tuple[Any, ...]:
    """A task that gives ``value``, which Dask must not search for keys."""
    return (partial(_same, value),)


def _same(value: Any) -> Any:
    return value


def plain(rows: Any) -> Any:
    """A chunk of the ``sparse`` package as SciPy's; anything else as it is."""
    if hasattr(type(rows), "to_scipy_sparse"):
        return rows.to_scipy_sparse() if rows.ndim == 2 else rows.todense()
    return rows


def known_bytes(collections: Iterable[Any]) -> int | None:
    """The size of the Dask collections among these, if it is known without computing them."""
    lazy = [collection for collection in collections if is_dask(collection)]
    if not all(hasattr(array, "chunks") and isinstance(array._meta, np.ndarray) for array in lazy):
        return None
    total = sum(array.nbytes for array in lazy)
    return None if math.isnan(total) else int(total)


def columns_of(named: dict[str, Any], fuses: bool = True) -> tuple[TaskGraph, list[Partitioned | None]]:
    """One graph that makes the partitions of all the columns, with their rows in one order. None stays None.

    Without ``fuses`` an array keeps its own tasks, which another collection may yet have to share.
    """
    graph: TaskGraph = {}
    found: dict[str, Partitioned] = {}
    lazy = {name: values for name, values in named.items() if is_dask(values)}
    for name, collection in lazy.items():
        plan = collection if hasattr(collection, "chunks") else _plan(collection)
        graph.update(plan.__dask_graph__())
        found[name] = _partitions(name, plan, graph)
    for name, values in named.items():
        if values is not None and name not in found:
            is_table = hasattr(values, "iloc") or hasattr(values, "tocsr")
            rows = values if is_table else as_array(values, name)
            found[name] = Partitioned(name, [], [0, count_rows(rows)] if rows.ndim else None, rows)
            for frame_name, frame in lazy.items():
                require_unsorted_alike(frame, frame_name, rows, name)
    require_one_order(graph, {name: c.keys for name, c in found.items() if c.keys or c.starts})
    _share_fused_steps(graph)
    columns = [found.get(name) for name in named]
    if fuses and any(hasattr(collection, "chunks") for collection in lazy.values()):
        from dask.array import optimize

        # Optimise all columns together, so that a task which two need runs once. The result lacks the futures
        # of persisted data, so merge it into the graph.
        graph |= optimize(graph, keys_of(columns))
    return culled(graph, columns), columns


def keys_of(columns: Sequence[Partitioned | None]) -> list[Any]:
    return [key for column in columns if column for key in column.keys]


def culled(graph: TaskGraph, columns: Sequence[Partitioned | None]) -> TaskGraph:
    from dask.optimization import cull

    return cull(graph, keys_of(columns))[0]


def _plan(frame: Any) -> Any:
    """The frame, optimised to skip unneeded columns. Not if it shuffles: columns could differ in order."""
    from dask.dataframe.dask_expr import new_collection

    # Dask tunes a plan before it computes it, and a large groupby only then becomes a shuffle.
    tuned = new_collection(frame.expr.rewrite(kind="tune", rewritten={}))
    for plan in [frame] if tuned._name == frame._name else [frame, tuned]:
        if has_shuffle(plan.__dask_graph__()):
            return plan
    return frame.simplify()


def _share_fused_steps(graph: TaskGraph) -> None:
    """``.values`` fuses a frame's steps into each array. A step that reorders rows must still run once."""
    from dask.task_spec import Alias

    fused = {key: task.args for key, task in graph.items() if _is_fused_from_partitions(task)}
    uses = Counter(step for steps, *_ in fused.values() for step in steps)
    for key, (steps, last, *_) in fused.items():
        if any(uses[step] > 1 or step in graph for step in steps if step != key):
            graph[key] = Alias(key, last)
            graph.update(steps)


def _is_fused_from_partitions(task: Any) -> bool:
    """An array's own fused steps have one name for all its blocks, and cannot stand alone."""
    if not (hasattr(task, "has_subgraph") and task.has_subgraph()):
        return False
    steps, _, inputs = task.args[:3]
    return all(isinstance(step, tuple) for step in steps) and set(inputs) == task.dependencies


def _partitions(name: str, collection: Any, graph: TaskGraph) -> Partitioned:
    keys = collection.__dask_keys__()
    if not hasattr(collection, "chunks"):
        return Partitioned(name, keys, None)
    if not 1 <= collection.ndim <= 2:
        raise ValueError(f"{name} has shape {collection.shape}. Give one value, or one row, for each sample.")
    if collection.ndim == 2 and collection.numblocks[1] == 1:
        keys = [row[0] for row in keys]
    elif collection.ndim == 2:
        keys = _added(graph, "join", [(partial(_joined, axis=1), *row) for row in keys])
    heights = collection.chunks[0]
    return Partitioned(name, keys, None if math.isnan(sum(heights)) else [0, *accumulate(map(int, heights))])


def _added(graph: TaskGraph, verb: str, tasks: list[Any]) -> list[Any]:
    name = f"fastlin-{verb}-{uuid.uuid4().hex}"
    keys = [(name, number) for number in range(len(tasks))]
    graph.update(zip(keys, tasks, strict=True))
    return keys


def mapped(graph: TaskGraph, function: Callable[[Any], Any], column: Partitioned) -> Partitioned:
    return column._replace(keys=_added(graph, "rows", [(function, key) for key in column.keys]))


def _joined(*pieces: Any, axis: int = 0) -> Any:
    """Arrays, sparse matrices or pandas objects, end to end."""
    pieces = tuple(map(plain, pieces))
    if len(pieces) == 1:
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        import pandas as pd

        return pd.concat(pieces)
    if any(hasattr(piece, "tocsr") for piece in pieces):
        import scipy.sparse as sp

        return (sp.hstack if axis else sp.vstack)([sp.csr_array(piece) for piece in pieces], format="csr")
    return np.concatenate(pieces, axis=axis)


def stacked(pieces: Sequence[Any]) -> Any:
    # An empty partition may have another dtype, which must not spread.
    return _joined(*([piece for piece in pieces if count_rows(piece)] or pieces[:1]))


def leader(columns: Sequence[Partitioned | None]) -> Partitioned:
    """The column whose partitions the others follow."""
    return next(column for column in columns if column and column.keys)


def may_line_up(columns: Sequence[Partitioned | None]) -> bool:
    """False if some column is known to be cut otherwise than the leader. The tasks check the rest."""
    given = [column for column in columns if column]
    known = {tuple(column.starts) for column in given if column.starts}
    return len(known) <= 1 and len({len(column.keys) for column in given}) == 1


def lined_up(
    graph: TaskGraph, columns: Sequence[Partitioned | None], get: Callable[..., Any]
) -> list[Partitioned | None]:
    """The columns, all cut like the leader, by tasks that are added to ``graph``. Rows match by position."""
    if all(column is None or (column.keys and column.starts) for column in columns) and may_line_up(columns):
        raise ValueError(
            "The partitions do not have the numbers of rows that they had, or that their chunks declare. "
            "Call persist() on a collection that changes, or compute_chunk_sizes() on an array."
        )
    counted = _counted(graph, columns, get)
    first = leader(counted)
    return [column and _cut_like(first, column, graph) for column in counted]


def _counted(
    graph: TaskGraph, columns: Sequence[Partitioned | None], get: Callable[..., Any]
) -> list[Partitioned | None]:
    counting = dict(graph)
    wanted = {
        column.name: _added(counting, "count", [(count_rows, key) for key in column.keys])
        for column in columns
        if column and column.keys and column.starts is None
    }
    heights = dict(zip(wanted, get(counting, list(wanted.values())), strict=True)) if wanted else {}
    return [
        column._replace(starts=[0, *accumulate(heights[column.name])])
        if column and column.name in heights
        else column
        for column in columns
    ]


def _cut_like(first: Partitioned, column: Partitioned, graph: TaskGraph) -> Partitioned:
    wanted, starts = first.starts, column.starts
    assert wanted is not None
    if column.keys and starts == wanted:
        return column
    tasks: list[Any]
    if starts is None:
        tasks = [(partial(np.full, stop - start, column.in_memory),) for start, stop in pairwise(wanted)]
    elif starts[-1] != wanted[-1]:
        raise ValueError(
            f"Found inconsistent numbers of samples: {first.name} has {wanted[-1]} rows and {column.name} "
            f"has {starts[-1]}. Give one of each for every sample."
        )
    elif not column.keys:
        tasks = [constant(_sliced(column.in_memory, start, stop)) for start, stop in pairwise(wanted)]
    else:
        tasks = []
        for start, stop in pairwise(wanted):
            low = min(bisect_right(starts, start), len(column.keys)) - 1
            high = max(bisect_left(starts, stop), low + 1)
            spans = [(max(start - offset, 0), stop - offset) for offset in starts[low:high]]
            tasks.append((partial(_recut, spans), *column.keys[low:high]))
    return column._replace(keys=_added(graph, "cut", tasks), starts=wanted)


def _sliced(rows: Any, start: int, stop: int) -> Any:
    rows = plain(rows)
    if hasattr(rows, "iloc"):
        return rows.iloc[start:stop]
    return (rows.tocsr() if hasattr(rows, "tocsr") else rows)[start:stop]


def _recut(spans: list[tuple[int, int]], *partitions: Any) -> Any:
    return stacked([_sliced(rows, *span) for rows, span in zip(partitions, spans, strict=True)])
