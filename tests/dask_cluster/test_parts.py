"""Dask collections as parts: which rows meet, where they are visited, and how often they are computed."""

import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp

import fastlin
from benchmarks.cluster import LOOPBACK, traffic
from fastlin._data.dask import parts as on_dask
from fastlin._data.dask.parts import dask_parts, is_dask, lazy_rows
from tests.dask_cluster.helpers import HEIGHTS, N, chunked, framed

pytestmark = pytest.mark.slow

X = np.arange(3.0 * N).reshape(N, 3)
y = np.arange(N)
OTHER_HEIGHTS = HEIGHTS[::-1]


class Seen(list):
    merge = list.extend


def rows_of(part):
    dense = part.X.toarray() if sp.issparse(part.X) else np.asarray(part.X)
    return Seen([(part.number, dense, np.asarray(part.y), np.asarray(part.weight))])


def as_pydata(array):
    return array.map_blocks(pytest.importorskip("sparse").COO)


LAYOUTS = {
    "alike": lambda: (chunked(X), chunked(y)),
    "persisted": lambda: (chunked(X).persist(), framed(y).persist()),
    "made from persisted": lambda: (framed(X + 1).persist() - 1, chunked(y + 1).persist() - 1),
    "labels in memory": lambda: (chunked(X), y.tolist()),
    "X in memory": lambda: (X, chunked(y)),
    "labels cut otherwise": lambda: (chunked(X), da.from_array(y, chunks=77)),
    "columns cut": lambda: (chunked(X).rechunk({1: 2}), chunked(y)),
    "SciPy chunks": lambda: (chunked(X).rechunk({1: 2}).map_blocks(sp.csr_matrix), chunked(y)),
    "pydata chunks": lambda: (as_pydata(chunked(X).rechunk({1: 2})), chunked(y)),
    "unknown sizes": lambda: (chunked(X)[chunked(y) >= 0], chunked(y)[chunked(y) >= 0]),
    "frame": lambda: (framed(X), framed(y)),
    "frame, labels in memory": lambda: (framed(X), pd.Series(y, index=y[::-1])),
    "frame, as many partitions of other lengths": lambda: (framed(X), framed(y, OTHER_HEIGHTS)),
    "array and series": lambda: (chunked(X), framed(y, (100, 500))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_row_meets_its_label_and_weight(scheduler, layout):
    rows, labels = LAYOUTS[layout]()
    parts = dask_parts(rows, labels, labels)
    for seen in parts.fold(lambda seen, part: seen + rows_of(part), []), parts.reduce(rows_of):
        numbers, *columns = zip(*seen, strict=True)
        assert numbers == tuple(range(len(HEIGHTS)))
        for pieces, whole in zip(columns, (X, y, y), strict=True):
            assert tuple(map(len, pieces)) == HEIGHTS
            np.testing.assert_array_equal(np.concatenate(pieces), whole)


@pytest.mark.parametrize("labels", [y[1:], da.arange(N - 1), framed(y[1:], (*HEIGHTS[:-2], 79, 0))])
def test_other_numbers_of_rows_are_refused(threads, labels):
    with pytest.raises(ValueError, match="X has 600 rows and y has 599"):
        dask_parts(framed(X), labels).reduce(rows_of)


def test_chunks_that_lie_about_their_size_are_refused(threads):
    with pytest.raises(ValueError, match="that their chunks declare"):
        dask_parts(chunked(X).map_blocks(lambda rows: rows[1:]), y).reduce(rows_of)


def test_a_seed_shuffles_the_parts(scheduler):
    parts = dask_parts(chunked(X))
    orders = [parts.fold(lambda seen, part: [*seen, part.number], [], seed) for seed in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[2]) == list(range(len(HEIGHTS)))


def test_tasks_may_run_twice():
    """Steps and merges work in place, but never on what another run of the task would read."""

    def twice(graph, keys):
        def repeated(task, *inputs):
            task(*inputs)
            return task(*inputs)

        ours = {key: (repeated, *task) for key, task in graph.items() if "fastlin" in key[0]}
        return dask.get(graph | ours, keys)

    def count(total, part):
        total += len(part.X)
        return total

    with dask.config.set(scheduler=twice):
        parts, start = dask_parts(chunked(X)), np.zeros(1)
        assert len(parts.reduce(rows_of)) == len(HEIGHTS)
        assert (parts.fold(count, start), start) == (N, 0)


def test_parts_are_visited_on_the_workers_with_one_thread(client):
    client.run(fastlin.set_num_threads, 4)
    try:
        seen = dask_parts(chunked(X)).reduce(lambda part: Seen([(os.getpid(), fastlin.get_num_threads())]))
    finally:
        client.run(fastlin.set_num_threads, None)
    assert set(seen) <= {(pid, 1) for pid in client.run(os.getpid).values()}


def logged(log, wrap):
    def read(rows):
        if len(rows):
            with log.open("a") as file:
                file.write("x")
        return rows

    array = chunked(X, (300, 300)).map_blocks(read, meta=X[:0])
    return array if wrap == "array" else array[chunked(y, (300, 300)) >= 0]


@pytest.mark.parametrize(("wrap", "times"), [("array", 1), ("unknown size", 2)])
def test_partitions_that_fit_are_kept_between_passes(scheduler, tmp_path, wrap, times):
    parts = dask_parts(logged(tmp_path / "log", wrap))
    for _ in range(4):
        parts.reduce(rows_of)
    assert len((tmp_path / "log").read_text()) == 2 * times


@pytest.mark.parametrize("form", ["unaligned", "by columns", "frame"])
def test_later_passes_read_persisted_rows_without_converting_them(client, form):
    def unaligned(rows):
        return np.frombuffer(b"." + rows.tobytes(), offset=1).reshape(rows.shape)

    arrange = unaligned if form == "unaligned" else np.asfortranarray
    rows = (
        framed(pd.DataFrame(X).astype({0: int}))
        if form == "frame"
        else chunked(X).map_blocks(arrange, meta=X[:0])
    )
    parts = dask_parts(rows.persist())

    def is_ready(part):
        flags = np.asarray(part.X).flags
        return Seen([flags.aligned and flags.c_contiguous])

    assert not all(parts.reduce(is_ready))
    assert all(parts.reduce(is_ready))
    np.testing.assert_array_equal(np.concatenate([seen[1] for seen in parts.reduce(rows_of)]), X)


@pytest.mark.parametrize("room", [0, np.inf])
@pytest.mark.parametrize("is_persisted", [False, True])
def test_labels_in_memory_are_sent_once(client, monkeypatch, is_persisted, room):
    monkeypatch.setattr(on_dask, "_cluster_room", lambda client: room)
    rows, labels = da.ones((200_000, 2), chunks=(50_000, 2)), np.arange(200_000)
    with traffic(client) as sent:
        parts = dask_parts(rows.persist() if is_persisted else rows, labels)
        sums = [sum(parts.reduce(lambda part: Seen([part.y.sum()]))) for _ in range(3)]
    assert sums == [labels.sum()] * 3
    assert labels.nbytes < sent["out"] < 1.1 * labels.nbytes


def test_partitions_that_do_not_fit_are_computed_on_each_pass(threads, tmp_path, monkeypatch):
    monkeypatch.setattr(on_dask, "_KEPT_WITHOUT_CLUSTER", X.nbytes - 1)
    parts = dask_parts(logged(tmp_path / "log", "array"))
    for _ in range(4):
        parts.reduce(rows_of)
    assert len((tmp_path / "log").read_text()) == 2 * 4


def test_lazy_rows_send_the_function_once_and_skip_empty_partitions(client):
    ballast = np.ones(100_000)
    for rows in chunked(X), framed(X):
        with traffic(client) as building:
            result = lazy_rows(lambda part: np.asarray(part) * ballast[0], rows, X[:1])
        with traffic(client) as computing:
            np.testing.assert_array_equal(result.compute(), X)
        assert building["graphs"] == 0
        assert ballast.nbytes < computing["out"] < 1.5 * ballast.nbytes
    first = lazy_rows(lambda part: part[:, 0] - part[0, 0], chunked(X), X[:1, 0])
    assert first.chunks == (HEIGHTS,)
    assert np.count_nonzero(first.compute() == 0) == np.count_nonzero(HEIGHTS)


def test_a_lazy_error_names_its_row(threads):
    holed = np.where(y[:, None] == 431, np.nan, X)
    with pytest.raises(ValueError, match="at row 431"):
        fastlin.GaussianNB().fit(X, y % 2).predict(chunked(holed)).compute()


def test_an_error_brings_its_row_back_from_a_worker(client):
    holed = np.where(y[:, None] == 431, np.nan, X)
    with pytest.raises(ValueError, match=r"NaN in column 0 \(first at row 431\)") as caught:
        fastlin.GaussianNB().fit(chunked(holed), y % 2)
    assert caught.value.row == 431


def test_lazy_rows_may_be_sparse(threads):
    result = lazy_rows(sp.csr_array, framed(X), sp.csr_array(X[:1]))
    np.testing.assert_array_equal(result.compute().toarray(), X)


def test_only_collections_of_rows_count_as_dask():
    assert all(map(is_dask, [chunked(X), framed(X), framed(y)]))
    assert not any(map(is_dask, [X, [1], None, pd.DataFrame({"npartitions": [1]}), dask.delayed(1)]))


def test_the_metrics_import_neither_dask_nor_numba():
    script = "import sys, fastlin.metrics as m; m.f1_score([0, 1], [0, 1]); print(*sys.modules)"
    assert not {"dask", "numba"} & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


def test_the_cluster_listens_on_loopback_alone(client):
    pids = [os.getpid(), *client.run(os.getpid).values()]
    assert len(set(pids)) == 3
    assert {link.laddr.ip for pid in pids for link in psutil.Process(pid).net_connections()} == {LOOPBACK}
