"""``load_libsvm`` beside scikit-learn's reader, whose answer it must match bit for bit."""

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from benchmarks import measure, workloads
from fastlin.io import load_libsvm

# The rows, columns and entries in a row, and how a value is written.
_FILES = {"binary values": (500_000, 123, 14, "1"), "17-digit values": (50_000, 200_000, 60, "{:.17g}")}


@pytest.mark.parametrize("kind", _FILES)
def test_load_libsvm(note, quick, seconds, tmp_path, kind):
    n, d, per_row, form = _FILES[kind]
    X, y = workloads.wide(1_000 if quick else n, d, per_row)
    path = tmp_path / "rows.svm"
    with path.open("w") as file:
        for label, start, stop in zip(2 * y - 1, X.indptr, X.indptr[1:], strict=False):
            pairs = zip((X.indices[start:stop] + 1).tolist(), X.data[start:stop].tolist(), strict=True)
            print(f"{label:+}", *(f"{index}:{form.format(value)}" for index, value in pairs), file=file)

    (ours, labels), (theirs, their_labels) = load_libsvm(path), load_svmlight_file(path)
    assert (ours.shape, ours.nnz, (ours != theirs).nnz) == (theirs.shape, X.nnz, 0)
    np.testing.assert_array_equal(labels, their_labels)

    duration = measure.best_time(lambda: load_libsvm(path), seconds)
    gain = measure.best_time(lambda: load_svmlight_file(path), seconds) / duration
    megabytes = path.stat().st_size / 1e6
    measured = f"{gain:.1f}x scikit-learn's speed; {megabytes / duration:.0f} MB/s"
    note(f"`load_libsvm`, {megabytes:.0f} MB of {kind}", measured, "10x", gain >= 10)
