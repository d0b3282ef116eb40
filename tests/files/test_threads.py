"""The readers keep to fastlin's number of threads, and what they read does not depend on it."""

import threading

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import fastlin

POOL = 4


@pytest.fixture
def calls(monkeypatch):
    """The thread and the ``use_threads`` of each read, with a pool of Arrow's that has POOL threads."""
    calls, read_csv, iter_batches = [], csv.read_csv, parquet.ParquetFile.iter_batches

    def spied_csv(text, options, *others):
        calls.append((threading.get_ident(), options.use_threads))
        return read_csv(text, options, *others)

    def spied_batches(file, *arguments, use_threads=True, **options):
        for batch in iter_batches(file, *arguments, use_threads=use_threads, **options):
            calls.append((threading.get_ident(), use_threads))
            yield batch

    monkeypatch.setattr(csv, "read_csv", spied_csv)
    monkeypatch.setattr(parquet.ParquetFile, "iter_batches", spied_batches)
    before = pa.cpu_count()
    pa.set_cpu_count(POOL)
    yield calls
    pa.set_cpu_count(before)


def table(n=6000):
    """Three megabytes. Quoted line breaks and byte order marks must survive wherever the text is cut."""
    rows = np.arange(n)
    texts = [("\ufeff" if abs(i - n / 2) < 100 else "") + f"row {i} " + "word " * 100 + "end" for i in rows]
    kinds = pa.array([f"kind\n{i // 900}" for i in rows]).dictionary_encode()
    return pa.table({"text": texts, "x": rows / 8, "kind": kinds, "z": -rows / 4, "y": rows % 2})


def write_csv(path, rows):
    lines = (f'{r["text"]},{r["x"]},"{r["kind"]}",{r["z"]},{r["y"]}\n' for r in rows.to_pylist())
    path.write_bytes("".join(["text,x,kind,z,y\n", *lines]).encode())


def write_parquet(path, rows):
    parquet.write_table(rows, path, row_group_size=700)


@pytest.mark.parametrize("write", [write_csv, write_parquet])
def test_arrow_takes_its_pool_only_if_that_is_within_the_limit(tmp_path, calls, write):
    rows, counts, sizes = table(), {}, set()
    write(tmp_path / "rows", rows)
    for n in (1, 2, 3, POOL, POOL + 1):
        with fastlin.num_threads(n):
            calls.clear()
            batches = list(fastlin.scan(tmp_path / "rows", target="y").batches())
        X = pa.concat_tables(X for X, _, _ in batches)
        assert X.to_pydict() == rows.drop_columns("y").to_pydict()
        assert np.concatenate([y for _, y, _ in batches]).tolist() == rows["y"].to_pylist()
        assert any(uses_pool for _, uses_pool in calls) == (n >= POOL)
        counts[n] = len(calls)
        sizes.add(tuple(len(y) for _, y, _ in batches))
        if n == 1:
            assert {thread for thread, _ in calls} == {threading.get_ident()}
    assert counts[1] < counts[3], "Below the pool's size, the work is still divided."
    assert len(sizes) == 1 and pa.cpu_count() == POOL
