"""Make a few rows take the route of millions: several shards, each of several blocks, on the pool."""

import itertools
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

import fastlin
from fastlin._data.memory.resident import ResidentSource
from fastlin._runtime import threads as pool
from fastlin.metrics import _pairs, _shards, _sorted


@dataclass
class Reached:
    tasks: int = 0  # the most that one call handed to the pool
    blocks: int = 0  # the most in one shard


@contextmanager
def _watched(threads, constants):
    reached = Reached()

    class Backwards(pool._Job):
        """Tasks this short would otherwise finish in order, before a second thread had woken."""

        def __init__(self, task, items, absorb):
            super().__init__(task, items, absorb)
            assert hasattr(self, "_positions")
            self._positions = itertools.chain(range(len(items))[::-1], itertools.repeat(len(items)))
            reached.tasks = max(reached.tasks, len(items))

    def counted(method):
        def blocks(source, rows):
            for count, block in enumerate(method(source, rows), start=1):
                reached.blocks = max(reached.blocks, count)
                yield block

        return blocks

    with pytest.MonkeyPatch.context() as patch, fastlin.num_threads(threads):
        patch.setattr(pool, "_Job", Backwards)
        for name in ("_blocks", "visit"):
            patch.setattr(ResidentSource, name, counted(getattr(ResidentSource, name)))
        for name, value in constants.items():
            patch.setattr(f"fastlin.{name}", value)
        yield reached


def usual_plan(threads):
    return _watched(threads, {})


def fine_model_plan(n_rows, threads):
    """Four shards of two or three blocks, with no short cut for tiny problems and no spare digits."""
    return _watched(
        threads,
        {
            "_data.memory.resident._LEAST_SHARD_WORK": 1,
            "_data.memory.resident._WORK_PER_NUMBER": 0,
            "_data.memory.resident._MOST_SHARDS": 4,
            "_data.memory.resident._BLOCK_ROWS": max(n_rows // 8, 1),
            "_solvers.plan._TINY": 0,
            "_solvers.plan._CHEAP_PASS": 0,
            "_models.online._LEAST_THREADED_WORK": 0,
            "estimators._linear._INLINE_VALUES": 0,
            "_tables.encoding._ROWS_PER_TASK": max(n_rows // 4, 1),
        },
    )


@contextmanager
def fine_metric_plan(shard_rows, threads):
    constants = {
        **{
            f"metrics.{module}.SHARD_ROWS": shard_rows
            for module in ("_shards", "_sorted", "_inputs", "_pairs")
        },
        **{f"metrics.{module}.SERIAL_ROWS": 0 for module in ("_sorted", "_areas")},
        "metrics._sorted._BUCKET_ROWS": shard_rows,
        "metrics._sketch._CHUNK_ROWS": shard_rows,
    }
    with _watched(threads, constants) as reached, pytest.MonkeyPatch.context() as patch:
        for cut in (_shards.shards, _sorted.task_ranges, _pairs._all_shards):
            patch.setattr(cut, "__defaults__", (shard_rows,))
        yield reached
