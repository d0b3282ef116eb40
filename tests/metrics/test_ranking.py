"""Ranking's thresholds against a search of every threshold, and scores per group against a loop."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn.exceptions import UndefinedMetricWarning

import fastlin.metrics as M
from fastlin.reference import metrics as R


@pytest.fixture(params=[(1, False), (1, True), (9, False), (9, True)], ids=str)
def rows(request):
    (digits, weighted), rng = request.param, np.random.default_rng(3)
    y = (rng.random(300) < 0.3).astype(int)
    return (
        y,
        (rng.standard_normal(300) + 1.5 * y).round(digits),
        rng.integers(4, size=300) if weighted else np.ones(300),
    )


def outcomes(y, s, w, thresholds):
    called = s >= np.asarray(thresholds)[..., None]
    return [(w * (called == c) * (y == t)).sum(axis=-1) for c, t in ((1, 1), (1, 0), (0, 1), (0, 0))]


def test_answers_equal_the_functions_however_often_they_are_asked(rows):
    y, s, w = rows
    ranking = pickle.loads(pickle.dumps(M.Ranking(y, s, w)))
    for _ in range(2):
        assert ranking.roc_auc() == pytest.approx(R.roc_auc_score(y, s, w))
        assert ranking.roc_auc(0.2) == M.roc_auc_score(y, s, sample_weight=w, max_fpr=0.2)
        assert ranking.average_precision() == pytest.approx(R.average_precision_score(y, s, w))
        assert ranking.break_even_point() == pytest.approx(R.break_even_point(y, s, w))
        for name in "precision_recall_curve", "roc_curve", "det_curve":
            for ours, expected in zip(
                getattr(ranking, name)(), getattr(M, name)(y, s, sample_weight=w), strict=True
            ):
                assert_array_equal(ours, expected)
                ours[:] = -1


@pytest.mark.parametrize("weight", [None, np.resize([0.5, 1.5], 200)])
@pytest.mark.parametrize("method", ["precision_at", "lift_at"])
def test_a_share_is_not_taken_for_part_of_a_row(method, weight):
    ranking = M.Ranking(np.arange(200) >= 190, np.arange(200), weight)
    with pytest.raises(ValueError, match="top 10% of these rows, pass k=20"):
        getattr(ranking, method)(0.1)


def test_weights_that_sum_to_one_make_k_a_share():
    ranking = M.Ranking(np.arange(200) >= 190, np.arange(200), np.full(200, 1 / 200))
    assert ranking.lift_at(0.1) == pytest.approx(10)


def test_counts_top_k_and_ks(rows):
    y, s, w = rows
    ranking, cuts = M.Ranking(*rows), np.r_[-np.inf, s[:20], s[:20] + 0.01, np.inf]
    assert_array_equal(ranking.counts_at(cuts), [cuts, *outcomes(*rows, cuts)])
    assert ranking.counts_at(0.25) == (0.25, *outcomes(*rows, 0.25))
    for k in 1, 2.5, 37, w.sum():
        assert ranking.precision_at(k) == pytest.approx(R.precision_at(y, s, k, w))
        assert ranking.lift_at(k) == pytest.approx(R.precision_at(y, s, k, w) / np.average(y, weights=w))
    expected = ks_2samp(*(s[y == c].repeat(w[y == c].astype(int)) for c in (0, 1)), method="asymp").statistic
    assert ranking.ks() == pytest.approx(expected) == M.Ranking(y, -s, w).ks()
    t = ranking.break_even_threshold()
    assert w[s > t].sum() < w[y == 1].sum() <= w[s >= t].sum()


def test_best_thresholds_are_the_best_of_all(rows):
    ranking, cuts = M.Ranking(*rows), np.unique(rows[1][rows[2] > 0])
    tp, fp, fn, tn = outcomes(*rows, cuts)
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    points = []
    for beta in 0.5, 1, 3:
        points.append(ranking.best_fbeta(beta))
        assert points[-1].fbeta(beta) == pytest.approx(
            max((1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp))
        )
    for cost in [[0, 1], [5, 0]], [[-1, 3], [2, 0.5]]:
        points.append(p := ranking.lowest_cost(cost))
        assert np.ravel(cost) @ [p.tn, p.fp, p.fn, p.tp] == min(np.ravel(cost) @ [tn, fp, fn, tp])
    for floor in 0, 0.5, 0.8, 1:
        points += ranking.best_recall(floor), ranking.best_precision(floor)
        assert points[-2].recall == recall[precision >= floor].max() and points[-2].precision >= floor
        assert points[-1].precision == precision[recall >= floor].max() and points[-1].recall >= floor
    for point in points:
        assert list(point[1:]) == outcomes(*rows, point.threshold)
        assert point.false_positive_rate == point.fp / (fp[0] + tn[0])


def test_predicting_nothing_can_be_cheapest():
    assert M.Ranking([0, 1], [0.9, 0.1]).lowest_cost([[0, 5], [1, 0]]) == (np.inf, 0, 0, 1, 1)


def test_repr():
    assert repr(M.Ranking([0, 1, 0, 1], [0.1, 0.35, 0.4, 0.8])) == (
        "<Ranking of 4 rows, 4 distinct scores, 50.00% positive: ROC AUC 0.7500, average precision 0.8333>"
    )


def test_questions_without_an_answer():
    ranking = M.Ranking([0, 1, 0], [3, 2, 1])
    for call, message in [
        (lambda: ranking.best_recall(0.9), "highest precision is 0.5"),
        (lambda: ranking.best_precision(1.5), "min_recall"),
        (lambda: ranking.precision_at(4), r"k must be a number in \(0, 3\]"),
        (lambda: ranking.counts_at(np.nan), "threshold"),
        (lambda: ranking.lowest_cost([1, 2]), "2 x 2"),
        (lambda: ranking.bootstrap("f1"), "metric must be one of"),
        (ranking.roc_auc_interval, "two or more rows"),
        (M.Ranking([0, 0], [1, 2]).best_fbeta, "No positive"),
        (M.Ranking([0, 0], [1, 2]).bootstrap, "one class"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for name in "roc_auc", "ks", "break_even_point":
        with pytest.warns(UndefinedMetricWarning):
            assert np.isnan(getattr(M.Ranking([0, 0], [1, 2]), name)())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "keys", [lambda g: g - 9, np.sort, lambda g: g + 2**60, lambda g: g.astype(str).astype(object)]
)
def test_scores_by_group(keys, weighted):
    rng = np.random.default_rng(4)
    y, s, g = rng.integers(2, size=500), rng.standard_normal(500).round(1), keys(rng.geometric(0.1, 500))
    w = rng.integers(3, size=500) / 3 if weighted else np.ones(500)
    found = M.scores_by_group(y, s, g, sample_weight=w if weighted else None)
    assert_array_equal([found.groups, found.size], np.unique(g, return_counts=True))
    for group, auc, precision, _ in zip(*found, strict=True):
        own = y[g == group], s[g == group], w[g == group]
        present = set(own[0][own[2] > 0])
        assert_allclose(auc, R.roc_auc_score(*own) if len(present) == 2 else np.nan, atol=1e-15)
        assert_allclose(precision, R.average_precision_score(*own) if 1 in present else np.nan)
    assert np.isnan(found.roc_auc).any()


def test_a_million_groups():
    rng = np.random.default_rng(5)
    s, order = rng.integers(3, size=(1_000_000, 2)), rng.permutation(2_000_000)
    found = M.scores_by_group(order % 2, s.ravel()[order], order // 2)
    assert_array_equal(found.roc_auc, (1 + np.sign(s[:, 1] - s[:, 0])) / 2)
    assert_array_equal(found.average_precision, np.where(s[:, 1] > s[:, 0], 1, 0.5))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_threshold_counts_the_rows_that_numpy_would(dtype):
    score = (np.arange(11) / 10).astype(dtype)
    ranking = M.Ranking(np.ones(11), score)
    for cut in (np.arange(11) / 10).tolist():
        assert ranking.counts_at(cut).tp == np.sum(score >= cut)
        assert ranking.counts_at([cut]).tp == np.sum(score >= np.array([cut]))
    assert (ranking.counts_at(1e300).tp, ranking.counts_at(-1e300).tp) == (0, 11)


@pytest.mark.parametrize(
    "form", [lambda t: t.dt.date, lambda t: t.dt.tz_localize("UTC")], ids=["date", "zoned"]
)
def test_groups_may_be_dates_that_numpy_holds_as_objects(form):
    y, score, day = [0, 1, 1, 0], [1, 2, 3, 4], [7, 7, 2, 2]
    days = form(pd.Series(pd.to_datetime(day, unit="D")))
    found = M.scores_by_group(y, score, days)
    assert (found.groups.tolist(), found.roc_auc.tolist()) == ([days[2], days[0]], [0, 1])
    with pytest.raises(ValueError, match="row 1"):
        M.scores_by_group(y, score, days.mask(days.index == 1))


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
    with pytest.warns(UndefinedMetricWarning):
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


def test_an_area_near_the_greatest_float():
    assert M.auc([0, 0.5, 1], [1e308, 1e308, 1e308]) == 1e308
