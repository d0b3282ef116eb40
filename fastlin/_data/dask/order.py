"""Whether the rows of a Dask collection are in the order of the rows that they are matched with.

After a shuffle, the order depends on which tasks finish first and on the plan that Dask's optimiser makes
for the columns that are asked for. So only columns that come out of the very same shuffle are in one order.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

# Names of the tasks inside Dask's shuffles and joins. A persisted frame has none of them in its graph.
_SHUFFLE = re.compile(
    r"shuffle-partition-|shuffle-transfer-|hash-join-transfer-|inter-broadcastjoin-|groupby-part-"
    r"|group-(stage-\d+-)?(simple|task)shuffle-"
)
_WAY_OUT = "Call persist() on the frame that holds them all, and take each of them from the result"


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array, data frame or series."""
    kind = type(X)
    return kind is not np.ndarray and hasattr(kind, "npartitions") and hasattr(kind, "__dask_graph__")


def _step(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def has_shuffle(graph: Mapping[Any, Any]) -> bool:
    return any(_shuffles_in(key, task) for key, task in graph.items())


def _shuffles_in(key: Any, task: Any) -> set[str]:
    step = _step(key)
    if hasattr(task, "has_subgraph") and task.has_subgraph():
        return set().union(*(_shuffles_in(*inner) for inner in task.args[0].items()))
    # With a table in one piece on the left, each partition takes that table's order. The order of all rows
    # then depends on where the partitions end, and the optimiser joins them to suit the columns it reads.
    is_join = step.startswith("blockwisemerge-") and getattr(task, "kwargs", {}).get("how") == "inner"
    return {step} if _SHUFFLE.match(step) or (is_join and task.args[0].key[1:] != key[1:]) else set()


def require_one_order(graph: Mapping[Any, Any], columns: Mapping[str, Sequence[Any]]) -> None:
    """``columns`` has the keys of each column's partitions, and no keys for a column in memory."""
    if len(columns) < 2 or not has_shuffle(graph):
        return
    shuffles = {name: _last_shuffles(graph, keys) for name, keys in columns.items()}
    shuffled = max(shuffles, key=lambda name: bool(shuffles[name]))
    for name, found in shuffles.items():
        if found != shuffles[shuffled]:
            how = "comes from a separate one, as after .values or to_dask_array()" if found else "does not"
            raise ValueError(
                f"{shuffled} comes from a Dask shuffle (a merge, sort, set_index or the like), which leaves "
                f"the rows in no fixed order, and {name} {how}. So their rows may not match. {_WAY_OUT}."
            )


def require_fixed_order(collection: Any, name: str) -> None:
    """For a collection that is computed alone, and then matched with rows in memory."""
    from dask.core import flatten

    keys = list(flatten(collection.__dask_keys__()))
    require_one_order(dict(collection.__dask_graph__()), {name: keys, "the input in memory": []})


def _last_shuffles(graph: Mapping[Any, Any], keys: Iterable[Any]) -> set[str]:
    """The shuffles that decide the order of these partitions."""
    from dask.core import get_dependencies

    divided = {_step(key) for key in graph if isinstance(key, tuple) and key[1:2] not in ((), (0,))}
    found, seen = set(), set(keys)
    waiting = list(seen)
    while waiting:
        key = waiting.pop()
        if shuffles := _shuffles_in(key, graph.get(key)):
            found |= shuffles
            continue
        inputs = get_dependencies(graph, key)
        # Follow only the partitioned inputs: one in a single piece is a total or a lookup table, and does not
        # order the rows.
        inputs = {each for each in inputs if _step(each) in divided} or inputs
        waiting.extend(inputs - seen)
        seen |= inputs
    return found


def require_unsorted_alike(frame: Any, frame_name: str, rows: Any, name: str) -> None:
    """``from_pandas`` sorts a frame by its index, and leaves behind the labels that stay in memory."""
    if not (
        getattr(frame, "known_divisions", False) and _has_own_index(frame._meta) and _has_own_index(rows)
    ):
        return
    index = rows.index
    if not index.is_monotonic_increasing and all(division in index for division in frame.divisions):
        raise ValueError(
            f"Dask keeps the rows of {frame_name} sorted by their index, as from_pandas leaves them, but "
            f"{name} has that index in another order. Pass {name}.sort_index(), or use "
            "from_pandas(..., sort=False), or persist() one frame that holds both."
        )


def require_same_index_order(partitions: Sequence[Any]) -> None:
    """Rows match by position, but one index in two orders shows that they have come apart."""
    indexes = [rows.index for rows in partitions if _has_own_index(rows)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.isin(indexes[0]).all() and indexes[0].isin(index).all():
            raise ValueError(
                "A partition has the same index as its labels, weights or scores, but in another order, so "
                f"their rows do not match. {_WAY_OUT}."
            )


def _has_own_index(rows: Any) -> bool:
    """A RangeIndex only counts positions, and says nothing of which row is which."""
    return hasattr(rows, "iloc") and type(rows.index).__name__ != "RangeIndex"
