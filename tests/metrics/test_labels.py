"""Label metrics and losses against the reference."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlin.metrics as M
from fastlin.reference import metrics as R

CLASSES = {
    "bool": np.array([False, True]),
    "zero-one": np.array([0, 1]),
    "int8": np.array([-128, -1, 0, 1], np.int8),
    "int16": np.array([0, 1, 256], np.int16),
    "uint32": np.array([0, 1, 63], np.uint32),
    "big-endian": np.array([0, 1, 2], ">i4"),
    "high bits only": np.array([0, 1, 2**32]),
    "far apart": np.array([-(2**63), -5, 2**63 - 1]),
    "topmost": 2**63 - np.array([4, 2, 1], np.uint64),
    "offset": np.array([1000, 1001, 1005], np.int32),
    "signs": np.array([-1, 1]),
    "floats": np.array([0.0, 1.0, 5.0], np.float32),
    "text": np.array(["a", "bb", "c"]),
    "objects": np.array(["a", "bb", "c"], object),
}


def problem(classes, n, weighted):
    rng = np.random.default_rng(n)
    codes = rng.integers(len(classes), size=n)
    guesses = np.where(rng.random(n) < 0.6, codes, rng.integers(len(classes), size=n))
    return classes[codes], classes[guesses], rng.random(n) * (rng.random(n) < 0.9) if weighted else None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", CLASSES)
def test_label_metrics(kind, weighted):
    y, p, w = problem(CLASSES[kind], 1001, weighted)
    for name in "accuracy_score", "error_rate", "confusion_matrix":
        assert_allclose(getattr(M, name)(y, p, sample_weight=w), getattr(R, name)(y, p, w), rtol=1e-12)
    for average in [None, "micro", "macro", "weighted"] + ["binary"] * (len(CLASSES[kind]) == 2):
        for name in "precision_score", "recall_score", "f1_score":
            assert_allclose(
                getattr(M, name)(y, p, sample_weight=w, average=average), getattr(R, name)(y, p, w, average)
            )
        assert_allclose(
            M.fbeta_score(y, p, beta=2, sample_weight=w, average=average), R.fbeta_score(y, p, w, average, 2)
        )
    assert_allclose(
        M.precision_recall_fscore_support(y, p, sample_weight=w), R.precision_recall_fscore_support(y, p, w)
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["bool", "zero-one", "signs", "int8", "floats"])
def test_many_shards(kind, weighted):
    y, p, w = problem(CLASSES[kind], 600_001, weighted)
    assert_allclose(M.confusion_matrix(y, p, sample_weight=w), R.confusion_matrix(y, p, w), rtol=1e-11)


@pytest.mark.parametrize("true_type", ["?", "i1", "i2", "u4", "i8", "f8"])
@pytest.mark.parametrize("predicted_type", ["?", "i2", "i4", "u8"])
def test_mixed_types_and_long_runs_of_ones(true_type, predicted_type):
    y, p = np.arange(2000) < 1500, np.arange(2000) >= 300
    assert M.confusion_matrix(y.astype(true_type), p.astype(predicted_type)).tolist() == [
        [0, 500],
        [300, 1200],
    ]


@pytest.mark.parametrize("label", [2, -1, 64, 2**40])
def test_a_third_class_in_the_last_row_is_seen(label):
    y = np.arange(600_000) % 2
    p = np.r_[y[:-1], label]
    assert_allclose(M.confusion_matrix(y, p), R.confusion_matrix(y, p))


def test_very_many_classes_need_no_square_table():
    y = np.arange(200_000)
    assert M.recall_score(y, np.where(y % 4, y, 0), average="macro") == pytest.approx(0.75 + 1 / len(y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weighted", [False, True])
def test_losses(dtype, weighted):
    y, _, w = problem(CLASSES["text"], 70_000, weighted)
    proba = np.random.default_rng(0).dirichlet([3, 3, 3], len(y)).astype(dtype)
    assert M.log_loss(y, np.asfortranarray(proba), sample_weight=w) == pytest.approx(
        R.log_loss(y, proba, w), rel=1e-12
    )
    first = proba[:, 0].astype(float)
    expected = R.log_loss(y == "a", np.c_[1 - first, first], w)
    assert M.log_loss(y == "a", proba[:, 0], sample_weight=w) == pytest.approx(expected, rel=1e-12)
    expected = R.mean_squared_error(proba, proba[::-1], w)
    assert M.mean_squared_error(proba, proba[::-1], sample_weight=w) == pytest.approx(expected, rel=1e-12)


def test_hinge_loss_of_one_class_follows_labels():
    assert M.hinge_loss([1, 1], [2.0, 0.5], labels=[0, 1]) == 0.25


def test_squared_error_of_unsigned_integers_does_not_wrap():
    assert M.mean_squared_error(np.uint8([0, 200]), np.uint8([200, 0])) == 200**2


# https://github.com/scikit-learn/scikit-learn/issues/26965
def test_f1_of_all_wrong_predictions_is_zero_whatever_zero_division_says():
    assert M.f1_score([1, 1, 0, 0, 0], [0, 0, 1, 1, 0], zero_division=1.0) == 0


# https://github.com/davidtvs/PyTorch-ENet/pull/46
def test_confusion_matrix_counts_past_2_to_the_31():
    w = np.full(4, 2_000_000_000, np.int32)
    cm = M.confusion_matrix([1, 1, 1, 0], [1, 1, 1, 0], sample_weight=w)
    assert cm.tolist() == [[2_000_000_000, 0], [0, 6_000_000_000]]


# https://github.com/scikit-learn/scikit-learn/issues/6842 (same fault, other metric)
def test_confusion_matrix_accumulates_float32_weights_past_2_to_the_24():
    y = np.r_[np.ones(101, int), 0]
    w = np.r_[2.0**24, np.ones(101)].astype(np.float32)
    assert float(M.confusion_matrix(y, y, sample_weight=w)[1, 1]) == 2**24 + 100


# https://github.com/scikit-learn/scikit-learn/issues/24315
def test_log_loss_of_certain_float32_predictions_is_finite():
    p = np.array([0, 1, 0.25], np.float32)
    assert M.log_loss([0, 1, 1], p) == pytest.approx(math.log(4) / 3, abs=1e-6)


# https://github.com/scikit-learn/scikit-learn/issues/30910
def test_log_loss_never_silently_reorders_labels():
    with pytest.warns(UserWarning, match="order"):
        M.log_loss(["up", "down"], [[0.8, 0.2], [0.4, 0.6]], labels=["up", "down"])
