"""An exact logistic fit from Parquet files that are much larger than the memory that it takes."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from benchmarks import inputs, workloads

COLUMNS, FILES = 50, 20


def _piece(number, n_rows):
    """The columns of `tall`, with one model behind all the pieces. Each piece is sorted by label."""
    X = workloads.tall(n_rows, COLUMNS, seed=number)[0].astype(np.float32)
    w = np.random.default_rng(FILES).standard_normal(COLUMNS) * (2 / np.sqrt(COLUMNS))
    y = (X @ w + np.random.default_rng([number, 1]).logistic(size=n_rows) > 0).astype(np.int8)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def _relative_gap(theta, pieces):
    """Half the squared Newton decrement over the objective, in float64 NumPy."""
    penalty = np.append(np.ones(COLUMNS), 0)
    value, gradient, hessian = penalty @ theta**2 / 2, penalty * theta, np.diag(penalty)
    for X, y in pieces:
        A = np.column_stack([X, np.ones(len(y))])
        z = A @ theta
        value += np.sum(np.logaddexp(0, z) - y * z)
        gradient += (expit(z) - y) @ A
        hessian += A.T @ (A * (expit(z) * expit(-z))[:, None])
    return gradient @ np.linalg.solve(hessian, gradient) / 2 / value


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="reads Linux's counters")
def test_fit_from_parquet(note, quick):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    n_rows, names = 5_000 if quick else 1_000_000, [f"x{j}" for j in range(COLUMNS)]
    inputs.STORE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=inputs.STORE) as folder:
        paths = [Path(folder, f"{number}.parquet") for number in range(FILES)]
        for number, path in enumerate(paths):
            X, y = _piece(number, n_rows)
            parquet.write_table(pa.table([*X.T, y], [*names, "label"]), path)
        size = sum(path.stat().st_size for path in paths)
        command = [sys.executable, "-m", "benchmarks.large_file"]
        root = Path(__file__).parents[1]
        subprocess.check_output([*command, paths[0]], cwd=root)  # Compiles.
        found = json.loads(subprocess.check_output([*command, folder], cwd=root))
        tables = map(parquet.read_table, paths)
        pieces = (
            (np.column_stack(table.select(names).columns), table["label"].to_numpy()) for table in tables
        )
        gap = _relative_gap(np.array(found["theta"]), pieces)

    assert gap <= 1e-6
    reads, peak = found["bytes_read"] / size, found["peak"]
    note(
        f"Logistic fit of {FILES * n_rows:,} x {COLUMNS} float32 from {size / 1e9:.1f} GB of Parquet",
        f"{peak / 1e6:.0f} MB for the whole process; {reads:.1f} reads of the files; "
        f"{found['seconds']:.1f} s, where one read takes {found['one_read']:.1f} s; gap {gap:.0e}",
        "1 GB; the time of 8 reads",
        peak < 1e9 and found["seconds"] <= 8 * found["one_read"],
    )
