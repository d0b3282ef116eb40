"""Files that change after they were scanned."""

import os

import numpy as np
import pandas as pd
import pytest

import fastlin

TABLE = pd.DataFrame({"a": [1.5, 2.5, 3.5, 4.5], "b": [7.5, 6.5, 9.5, 8.5], "y": [0, 0, 1, 1]})
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "arff": lambda table, path: path.write_text(
        "".join(f"@attribute {name} real\n" for name in table)
        + "@data\n"
        + table.to_csv(index=False, header=False)
    ),
    "npy": lambda table, path: np.save(path, table.to_numpy()),
    "svm": lambda table, path: path.write_text("".join(f"{y} 1:{a} 2:{b}\n" for a, b, y in table.to_numpy())),
}


def rewrite_within_a_tick(write, path):
    before = path.stat()
    write(TABLE[["b", "a", "y"]], path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "rewritten": rewrite_within_a_tick,
    "cut": lambda _, path: os.truncate(path, path.stat().st_size - 10),
    "longer": lambda write, path: write(pd.concat([TABLE, TABLE]), path),
    "deleted": lambda _, path: path.unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("format", WRITERS)
def test_a_changed_file_is_refused_by_name(tmp_path, format, change):
    for name in "ab":
        WRITERS[format](TABLE, path := tmp_path / f"{name}.{format}")
    dataset = fastlin.scan(tmp_path, target=None if format == "svm" else -1)
    model = fastlin.GaussianNB().fit(dataset)
    CHANGES[change](WRITERS[format], path)
    with pytest.raises(ValueError, match=f"b.{format} .* since it was scanned"):
        model.fit(dataset)


def test_a_change_during_a_pass(tmp_path, small_chunks):
    path = tmp_path / "a.csv"
    path.write_text("x\n" + "1\n" * 20_000)
    batches = fastlin.scan(path).batches()
    next(batches)
    path.write_text("x\n" + "2\n" * 20_000)
    with pytest.raises(ValueError, match="a.csv has changed"):
        for batch in batches:
            assert set(batch.X["x"].to_pylist()) == {1}


def test_a_changed_file_of_labels(tmp_path):
    np.save(tmp_path / "X.npy", np.eye(2))
    np.save(tmp_path / "y.npy", [0, 1])
    dataset = fastlin.scan(tmp_path / "X.npy", target=tmp_path / "y.npy")
    np.save(tmp_path / "y.npy", [0.5, 1.5])
    with pytest.raises(ValueError, match="y.npy has changed"):
        list(dataset.batches())
