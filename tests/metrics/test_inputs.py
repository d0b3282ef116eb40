"""Containers, layouts and bad input."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import fastlin.metrics as M
from fastlin.reference import metrics as R


def read_only(a):
    a = a.copy()
    a.setflags(write=False)
    return a


def unaligned(a):
    return np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1)


CONTAINERS = {
    "list": lambda a: a.tolist(),
    "read-only": read_only,
    "strided": lambda a: a.repeat(2)[::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": unaligned,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "column": lambda a: a[:, None],
    "object": lambda a: a.astype(object),
    "pandas": lambda a: pd.Series(a, index=np.arange(len(a))[::-1]),
    "pandas frame": lambda a: pd.DataFrame({"a": a}),
    "pandas nullable": lambda a: pd.Series(pd.array(a)),
    "pandas arrow": lambda a: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(a))),
    "pandas categorical": lambda a: pd.Series(a, dtype="category"),
    "polars": pl.Series,
    "polars frame": lambda a: pl.DataFrame({"a": a}),
    "arrow": pa.array,
    "arrow chunks": lambda a: pa.chunked_array([a[:7], a[7:]]),
    "arrow dictionary": lambda a: pa.array(a).dictionary_encode(),
}


def problem(n):
    rng = np.random.default_rng(1)
    return rng.integers(2, size=n), rng.integers(1, 100, n) / 128, rng.random(n)


@pytest.mark.parametrize("n", [50, 70_000])
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(container, n):
    wrap, (y, s, w) = CONTAINERS[container], problem(n)
    p = (s > 0.5).astype(int)
    for weight, given in (None, None), (w, wrap(w)):
        assert M.roc_auc_score(wrap(y), wrap(s), sample_weight=given) == pytest.approx(
            R.roc_auc_score(y, s, weight)
        )
        assert M.f1_score(wrap(y), wrap(p), sample_weight=given) == pytest.approx(R.f1_score(y, p, weight))
    assert M.log_loss(wrap(y), wrap(s)) == pytest.approx(R.log_loss(y, np.c_[1 - s, s]))


@pytest.mark.parametrize("container", [*CONTAINERS, "polars categorical"])
def test_text_labels(container):
    wrap = CONTAINERS.get(container, lambda a: pl.Series(a, dtype=pl.Categorical))
    y, s, _ = problem(50)
    names = np.array(["ham", "spam"])
    assert M.roc_auc_score(wrap(names[y]), s) == pytest.approx(R.roc_auc_score(y, s))
    assert M.average_precision_score(wrap(names[y]), s, pos_label="ham") == pytest.approx(
        R.average_precision_score(1 - y, s)
    )
    assert_allclose(M.confusion_matrix(wrap(names[y]), names[y[::-1]]), R.confusion_matrix(y, y[::-1]))


@pytest.mark.parametrize("n", [50, 70_000])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", ">f4", "g"])
def test_score_types(dtype, n):
    y, s, w = problem(n)
    s = (s * 128 - 1).astype(dtype)
    assert M.roc_auc_score(y, s) == pytest.approx(R.roc_auc_score(y, s))
    assert_allclose(M.roc_curve(y, s, sample_weight=w, drop_intermediate=False), R.roc_curve(y, s, w))


def test_the_callers_arrays_are_never_changed():
    arrays = y, s, w = problem(70_000)
    before = [a.copy() for a in arrays]
    for metric in M.roc_auc_score, M.precision_recall_curve, M.roc_curve, M.log_loss, M.hinge_loss:
        metric(y, s, sample_weight=w)
    assert all(np.array_equal(a, b) for a, b in zip(arrays, before, strict=True))


OF_SCORES = [
    M.roc_auc_score, M.average_precision_score, M.precision_recall_curve, M.roc_curve, M.det_curve,
    M.break_even_point, M.log_loss, M.brier_score_loss, M.hinge_loss, M.mean_squared_error, M.Ranking,
    M.RankingSketch().update, M.gains_table, M.calibration_error,
]  # fmt: skip
OF_LABELS = [
    M.accuracy_score,
    M.confusion_matrix,
    M.f1_score,
    M.matthews_corrcoef,
    M.ConfusionMatrix().update,
]


@pytest.mark.parametrize("metric", OF_SCORES + OF_LABELS)
@pytest.mark.parametrize(
    ("y", "other", "weight", "message"),
    [
        ([0, 1, 1], [0, 1], None, "3 rows and .* has 2"),
        ([0, 1, 1], [], None, "empty"),
        ([0, 1, 1], None, None, "shape"),
        ([0, 1, 1], np.zeros((3, 2, 2)), None, "shape"),
        ([0, 1, 1], [0, np.nan, 1], None, "NaN.*row 1"),
        ([0, 1, 1], [0, 1, np.inf], None, "infinity.*row 2"),
        ([0, 1, 1], pl.Series([0, None, 1]), None, "NaN.*row 1"),
        ([0, 1, 1], pd.array([False, None, True]), None, "NaN.*row 1"),
        ([0, 1, 1], [0, 1j, 1], None, "Complex"),
        ([0, 1, 1], ["a", "b", "b"], None, "must hold numbers|Mix of label"),
        ([0, None, 1], [0, 1, 1], None, "y_true contains NaN.*row 1"),
        (pa.array([0, None, 1]), [0, 1, 1], None, "y_true contains NaN.*row 1"),
        ([0, 1, 1], [0, 1, 1], [1, -1, 1], "Negative.*row 1"),
        ([0, 1, 1], [0, 1, 1], [1, 1, np.nan], "sample_weight contains NaN"),
        ([0, 1, 1], [0, 1, 1], [1, 1], "sample_weight has shape"),
        ([0, 1, 1], [0, 1, 1], [1e308] * 3, "Divide the weights"),
    ],
)
def test_bad_input_is_named(metric, y, other, weight, message):
    with pytest.raises(ValueError, match=message):
        metric(y, other, sample_weight=weight)


@pytest.mark.parametrize(
    "metric", [metric for metric in OF_SCORES + OF_LABELS if metric.__name__ != "update"]
)
def test_only_a_batch_may_have_no_weight(metric):
    with pytest.raises(ValueError, match="zero"):
        metric([0, 1, 1], [0, 1, 1], sample_weight=[0, 0, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
def test_one_bad_score_among_many_is_found(dtype, value):
    y, s, _ = problem(300_000)
    s[299_998] = value
    with pytest.raises(ValueError, match="y_score contains .* row 299998"):
        M.roc_auc_score(y, s.astype(dtype))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: M.f1_score([0, 1], [0, 1], average="mean"), "average must be one of"),
        (lambda: M.f1_score([0, 1], [0, 1], zero_division=2), "zero_division"),
        (lambda: M.fbeta_score([0, 1], [0, 1], beta=-1), "beta"),
        (lambda: M.f1_score([0, 1], [0.2, 0.7]), "y_pred is continuous"),
        (lambda: M.f1_score([[-1, 1]], [[1, 1]], average="micro"), "other than 0 and 1"),
        (lambda: M.confusion_matrix([0, 1], [0, 1], labels=[0, 0]), "twice"),
        (lambda: M.confusion_matrix([0, 1], [0, 1], labels=[]), "at least one label"),
        (lambda: M.roc_auc_score([0, 1], [[0.8, 0.2], [0.3, 0.7]]), r"\[:, 1\]"),
        (lambda: M.roc_auc_score([0, 1], [0.2, 0.7], max_fpr=0), "max_fpr"),
        (lambda: M.roc_auc_score([0.5, 1], [0.2, 0.7]), "y_true is continuous"),
        (lambda: M.roc_curve(["a", "b"], [0.2, 0.7]), "pos_label"),
        (lambda: M.log_loss([0, 1], [0.2, 1.7]), r"outside \[0, 1\].*row 1"),
        (lambda: M.log_loss([1, 1], [0.2, 0.7]), "list in labels"),
        (lambda: M.log_loss([0, 3], [0.2, 0.7], labels=[0, 1]), "3 .*not in labels"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_malformed_sparse_indicators_are_refused():
    matrix = sp.csr_array(np.eye(3))
    matrix.indices[1] = 7
    with pytest.raises(ValueError, match="y_true is a malformed"):
        M.f1_score(matrix, np.eye(3), average="macro")


def test_warnings_point_at_the_caller():
    with pytest.warns(UserWarning, match="zero_division") as seen:
        M.precision_score([0, 1], [0, 0])
    assert seen[0].filename == __file__


# https://github.com/scikit-learn/scikit-learn/issues/25635
@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean"])
def test_nullable_labels_work_and_missing_ones_are_refused(dtype):
    pred = [0, 1, 1, 0]
    assert M.confusion_matrix(pd.Series([0, 0, 1, 0], dtype=dtype), pred).tolist() == [[2, 1], [0, 1]]
    with pytest.raises(ValueError, match="missing"):
        M.confusion_matrix(pd.Series([0, None, 1, 0], dtype=dtype), pred)
