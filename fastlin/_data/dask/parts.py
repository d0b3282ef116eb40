"""Dask arrays and data frames as `Parts`. Dask itself is imported only once such an object turns up."""

import pickle
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.dask import graphs as graphs
from fastlin._data.dask.graphs import Partitioned, TaskGraph
from fastlin._data.dask.layouts import by_rows, needs_copy
from fastlin._data.dask.order import is_dask, require_same_index_order
from fastlin._data.streams.parts import OrderedParts, Part, State, count_rows, rows_located
from fastlin._runtime.threads import Merged, get_num_threads, num_threads
from fastlin._runtime.warn import Held, held_warnings, warn

__all__ = ["DaskParts", "any_dask", "dask_parts", "gathered", "is_dask", "lazy_rows"]

_FAN_IN = 8
# A smaller function travels inside each task, which saves a hop between workers on every pass.
_SHARED_BYTES = 1 << 15
# Up to this many columns summaries are small, so the client does the last merge, which saves a network hop on
# each pass.
_NARROW = 128
_KEPT_WITHOUT_CLUSTER = 1 << 28


class _Result(NamedTuple):
    """What a task hands on. Unpickling gives the next its own copy to change, so any task may run again."""

    pickled: bytes
    row_bytes: int
    needs_copy: bool
    warnings: Held


Message = _Result | None  # None says that the columns' partitions did not line up.


def any_dask(*columns: Any) -> bool:
    for column in columns:  # A loop, since any() over a generator would measurably slow a small metric.
        if column is not None and type(column) is not np.ndarray and is_dask(column):
            return True
    return False


def gathered(**columns: Any) -> list[Any]:
    """The same columns in memory. Those on Dask are computed together, so that they share their work."""
    graph, given = graphs.columns_of(columns)
    lazy = [column for column in given if column and column.keys]
    for column, pieces in zip(lazy, _scheduler()(graph, [column.keys for column in lazy]), strict=True):
        columns[column.name] = graphs.stacked(pieces)
    require_same_index_order(list(columns.values()))
    return list(columns.values())


def _scheduler() -> Callable[..., Any]:
    from dask.base import get_scheduler
    from dask.threaded import get

    return get_scheduler() or get


def dask_parts(X: Any, y: Any = None, weight: Any = None, *, keep: bool = True) -> OrderedParts:
    """The partitions of X, each with its rows of ``y`` and ``weight``. Any of them may be in memory."""
    return DaskParts({"X": X, "y": y, "sample_weight": weight}, keep)


class DaskParts:
    """Up to three named columns, cut where the first Dask collection among them is.

    With ``keep``, partitions that fit in memory are computed once, laid out for the kernels, and held while
    this object lives.
    """

    def __init__(self, columns: dict[str, Any], keep: bool = True) -> None:
        self._get = _scheduler()
        owner = getattr(self._get, "__self__", None)
        self._client = owner if hasattr(owner, "scheduler_info") else None
        self._graph, self._columns = graphs.columns_of(columns)
        self._keeps, self._may_keep_rows, self._needs_copy = keep, True, False
        self._warned: Held = []
        width = getattr(next(iter(columns.values())), "shape", ())[1:]
        self._n_roots = _FAN_IN if keep and width and width[0] <= _NARROW else 1
        self._nbytes = graphs.known_bytes(columns.values())
        if not graphs.may_line_up(self._columns):
            self._line_up()

    def reduce(self, summarise: Callable[[Part], Merged]) -> Merged:
        def tree(graph: TaskGraph, name: str) -> Any:
            level: list[Any] = [(f"fastlin-summarise-{name}", number) for number in range(self._n_parts)]
            task = _with_function(graph, name, _summarise, summarise)
            for number, key in enumerate(level):
                graph[key] = self._visit(task, number)
            depth = 0
            while len(level) > self._n_roots:
                groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
                level = [(f"fastlin-merge-{name}", depth, number) for number in range(len(groups))]
                graph.update((key, (_merge, *group)) for key, group in zip(level, groups, strict=True))
                depth += 1
            return level

        return self._run(tree)

    def fold(self, step: Callable[[State, Part], State], state: State, seed: int | None = None) -> State:
        def chain(graph: TaskGraph, name: str) -> Any:
            count = self._n_parts
            order = range(count) if seed is None else np.random.default_rng(seed).permutation(count).tolist()
            task = _with_function(graph, name, _step, step)
            last = (f"fastlin-step-{name}", 0)
            graph[last] = graphs.constant(_Result(_pickled(state), 0, False, []))
            for position, number in enumerate(order, 1):
                graph[last[0], position] = self._visit(task, number, last)
                last = (last[0], position)
            return [last]

        return self._run(chain)

    @property
    def _leader(self) -> Partitioned:
        return graphs.leader(self._columns)

    @property
    def _n_parts(self) -> int:
        return len(self._leader.keys)

    def _visit(self, task: tuple[Any, ...], number: int, *inputs: Any) -> tuple[Any, ...]:
        # A cluster runs a task on each of its threads. Here, a few parts would leave cores idle.
        threads = 1 if self._client else max(get_num_threads() // self._n_parts, 1)
        starts = self._leader.starts
        place = partial(task[0], number=number, first_row=starts and starts[number], threads=threads)
        return place, *task[1:], *inputs, *(column and column.keys[number] for column in self._columns)

    def _run(self, add_tasks: Callable[[TaskGraph, str], Any]) -> Any:
        if self._keeps:
            self._keep()
        graph = dict(self._graph)
        roots = self._get(graph, add_tasks(graph, uuid.uuid4().hex))
        message = roots[0] if len(roots) == 1 else _merge(*roots)
        if message is None:
            self._line_up()
            return self._run(add_tasks)
        self._nbytes, self._needs_copy = message.row_bytes, message.needs_copy
        for warning in message.warnings:
            if warning not in self._warned:
                self._warned.append(warning)
                warn(*warning)
        return pickle.loads(message.pickled)

    def _line_up(self) -> None:
        self._columns = graphs.lined_up(self._graph, self._columns, self._get)

    def _keep(self) -> None:
        """Hold what later passes would compute, send or convert again."""
        first, *others = self._columns
        assert first is not None
        is_held = self._is_held(first)
        if self._may_keep_rows and self._nbytes is not None and (self._needs_copy or not is_held):
            self._may_keep_rows = False
            room = _KEPT_WITHOUT_CLUSTER if self._client is None else _cluster_room(self._client)
            if self._nbytes * (1 + is_held) <= room:
                self._columns = [graphs.mapped(self._graph, by_rows, first), *others]
                self._hold(self._columns)
                return
        if self._client is not None:
            # Labels that are computed along with X must not be computed apart from it.
            own = [column for column in others if column and (is_held or column.in_memory is not None)]
            self._hold([column for column in own if not self._is_held(column)])

    def _is_held(self, column: Partitioned) -> bool:
        if self._client is None:
            return False
        from distributed import Future

        return all(isinstance(self._graph[key], Future) for key in column.keys)

    def _hold(self, columns: Sequence[Partitioned | None]) -> None:
        if not (keys := graphs.keys_of(columns)):
            return
        if self._client is None:
            values = map(graphs.constant, self._get(self._graph, keys))
        else:
            # The scheduler remembers how these were made, and makes them again if their worker dies.
            values = self._client.get(graphs.culled(self._graph, columns), keys, sync=False)
        self._graph = graphs.culled(self._graph | dict(zip(keys, values, strict=True)), self._columns)


def _cluster_room(client: Any) -> float:
    """Half the workers' memory: they start to spill at 60%."""
    from distributed.system import MEMORY_LIMIT

    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return sum(worker["memory_limit"] or MEMORY_LIMIT / len(workers) for worker in workers) / 2


def _pickled(value: Any) -> bytes:
    import cloudpickle

    # This protocol keeps read-only arrays read-only, so kernels meet the types they were compiled for.
    return cloudpickle.dumps(value, protocol=5)


def _with_function(
    graph: TaskGraph, name: str, task: Callable[..., Message], function: Any
) -> tuple[Any, ...]:
    """The start of a task that takes the pickled ``function`` first."""
    pickled = _pickled(function)
    if len(pickled) < _SHARED_BYTES:
        return (partial(task, pickled),)
    graph[f"fastlin-function-{name}"] = graphs.constant(pickled)
    return task, f"fastlin-function-{name}"


def _call(function: bytes, *arguments: Any, threads: int = 1) -> Any:
    from fastlin._runtime.blas import serial_blas

    with num_threads(threads), serial_blas:
        return pickle.loads(function)(*arguments)


def _on_part(
    function: bytes, state: Sequence[Any], columns: Sequence[Any], threads: int, **place: Any
) -> Message:
    from dask.sizeof import sizeof

    given = [column for column in columns if column is not None]
    if len({count_rows(column) for column in given if np.ndim(column)}) > 1:
        return None
    require_same_index_order(given)
    part = Part(*map(graphs.plain, columns), **place)
    with held_warnings() as held:
        result = _call(function, *state, part, threads=threads)
    return _Result(_pickled(result), sum(map(sizeof, given)), needs_copy(columns[0]), held)


def _summarise(function: bytes, *columns: Any, **place: Any) -> Message:
    return _on_part(function, (), columns, **place)


def _step(function: bytes, earlier: Message, *columns: Any, **place: Any) -> Message:
    if earlier is None:
        return None
    later = _on_part(function, [pickle.loads(earlier.pickled)], columns, **place)
    return later and _after([earlier, later], later.pickled)


def _merge(*messages: Message) -> Message:
    from fastlin._runtime.blas import serial_blas

    whole = [message for message in messages if message is not None]
    if len(whole) < len(messages):
        return None
    with num_threads(1), serial_blas:
        total = pickle.loads(whole[0].pickled)
        for later in whole[1:]:
            total.merge(pickle.loads(later.pickled))
    return _after(whole, _pickled(total))


def _after(results: Sequence[_Result], pickled: bytes) -> _Result:
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    row_bytes = sum(result.row_bytes for result in results)
    return _Result(pickled, row_bytes, any(result.needs_copy for result in results), list(warnings))


def lazy_rows(function: Callable[[Any], Any], X: Any, like: Any) -> Any:
    """The Dask array of ``function(partition)``, with the type, dtype and trailing shape of ``like``.

    ``function`` is copied now, so a later refit changes nothing. It never meets an empty partition.
    """
    import dask.array as da

    graph, [column] = graphs.columns_of({"X": X}, fuses=False)
    assert column is not None
    token, empty = uuid.uuid4().hex, like[:0]
    name, shared = f"fastlin-rows-{token}", f"fastlin-function-{token}"
    graph[shared] = graphs.constant(_pickled(function))
    for number, key in enumerate(column.keys):
        place = Part(None, number=number, first_row=column.starts[number] if column.starts else None)
        graph[name, number, *[0] * (like.ndim - 1)] = partial(_rows, empty, place), shared, key
    heights = np.diff(column.starts).tolist() if column.starts else [np.nan] * len(column.keys)
    return da.Array(graph, name, (tuple(heights), *((size,) for size in like.shape[1:])), meta=empty)


def _rows(empty: Any, place: Part, function: bytes, partition: Any) -> Any:
    with rows_located(place):
        return _call(function, graphs.plain(partition)) if count_rows(partition) else empty
