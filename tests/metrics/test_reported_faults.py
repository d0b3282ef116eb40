"""Behaviours that public bug reports show other libraries getting wrong.

The inputs are our own, and each expected value is derived in the test. The address above a test is the
report that suggested it. POLICY marks a choice of ours rather than a mathematical fact.
"""

import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin.metrics as M


# https://github.com/scikit-learn/scikit-learn/issues/6842
def test_auc_accumulates_float32_weights_past_2_to_the_24():
    # Positives weigh 2^24 + 1000; the 1000 light ones rank below the only negative.
    y = np.r_[1, 0, np.ones(1000, int)]
    w = np.r_[2.0**24, np.ones(1001)].astype(np.float32)
    auc = M.roc_auc_score(y, -np.arange(1002, dtype=np.float32), sample_weight=w)
    assert auc == pytest.approx(2**24 / (2**24 + 1000), rel=1e-12)


# https://github.com/scikit-learn/scikit-learn/issues/3864
def test_auc_separates_scores_one_ulp_apart():
    s = [0.3, np.nextafter(0.3, 1), 0.3, np.nextafter(0.3, 1)]
    assert M.roc_auc_score([0, 1, 0, 1], s) == 1.0


# https://github.com/aidotse/LeakPro/pull/465
def test_roc_has_one_vertex_per_tie_block_and_signed_zeros_tie():
    y, s = [1, 1, 0, 0, 1, 0], [2.0, 2.0, 2.0, -0.0, 0.0, -0.0]
    fpr, tpr, _ = M.roc_curve(y, s, drop_intermediate=False)
    assert_allclose(fpr, [0, 1 / 3, 1])
    assert_allclose(tpr, [0, 2 / 3, 1])
    assert M.roc_auc_score(y, s) == pytest.approx(6 / 9)


# https://github.com/scikit-learn/scikit-learn/issues/30079
@pytest.mark.parametrize("label", [0, 1])
def test_auc_of_one_class_is_nan_with_a_warning(label):
    with pytest.warns(Warning):
        assert math.isnan(M.roc_auc_score([label] * 3, [0.2, 0.5, 0.6]))


# https://github.com/scikit-learn/scikit-learn/issues/6377
def test_average_precision_of_constant_scores_is_the_prevalence():
    y = [0, 0, 1, 0, 0, 0, 1, 0]
    assert M.average_precision_score(y, [3.0] * 8) == pytest.approx(2 / 8)


# https://github.com/scikit-learn/scikit-learn/issues/16065
def test_zero_weight_rows_leave_no_point_on_the_pr_curve():
    p, r, thr = M.precision_recall_curve(
        [0, 1, 0, 1, 1], [9.0, 7.0, 5.0, 4.0, 3.0], sample_weight=[0, 2, 1, 0, 3]
    )
    assert_array_equal(thr, [3, 5, 7])
    assert_allclose(p, [5 / 6, 2 / 3, 1, 1])
    assert_allclose(r, [1, 2 / 5, 2 / 5, 0])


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


# https://github.com/scikit-learn/scikit-learn/issues/25635
@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean"])
def test_nullable_labels_work_and_missing_ones_are_refused(dtype):
    pd = pytest.importorskip("pandas")
    pred = [0, 1, 1, 0]
    assert M.confusion_matrix(pd.Series([0, 0, 1, 0], dtype=dtype), pred).tolist() == [[2, 1], [0, 1]]
    with pytest.raises(ValueError):
        M.confusion_matrix(pd.Series([0, None, 1, 0], dtype=dtype), pred)


# https://github.com/scikit-learn/scikit-learn/issues/24315
def test_log_loss_of_certain_float32_predictions_is_finite():
    p = np.array([0, 1, 0.25], np.float32)
    assert M.log_loss([0, 1, 1], p) == pytest.approx(math.log(4) / 3, abs=1e-6)


# https://github.com/scikit-learn/scikit-learn/issues/30910
def test_log_loss_never_silently_reorders_labels():
    # POLICY: follow the given order, or refuse, or warn.
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        try:
            loss = M.log_loss(["up", "down"], [[0.8, 0.2], [0.4, 0.6]], labels=["up", "down"])
        except ValueError:
            return
    assert seen or loss == pytest.approx(-math.log(0.8 * 0.6) / 2)
