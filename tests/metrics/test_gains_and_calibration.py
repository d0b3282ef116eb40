"""The gains table and the calibration error, on cases worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import metrics as M
from fastlin.reference import metrics as R

# The three rows that score 5 hold one positive, and two thirds of them lie in the first half.
Y, SCORE = np.array([1, 1, 0, 0, 0, 1]), np.array([9, 5, 5, 5, 2, 1])


def test_ties_are_shared_between_bins():
    table = M.gains_table(Y, SCORE, n_bins=2)
    expected = [[5, 1], [3, 3], [5 / 3, 4 / 3], [5 / 9, 4 / 9], [10 / 9, 8 / 9], [5 / 9, 1], [1 / 9, 0]]
    for found in table, M.Ranking(Y[::-1], SCORE[::-1]).gains_table(2), R.gains_table(Y, SCORE, n_bins=2):
        assert_allclose(found, expected, atol=1e-15)
    assert str(table).splitlines() == [
        "bin  min score  rows  positives    rate  lift  cumulative gain     KS",
        "1            5   3.0        1.7  55.56%  1.11            55.6%  0.111",
        "2            1   3.0        1.3  44.44%  0.89           100.0%  0.000",
    ]


@pytest.mark.parametrize("weight", [1, 0.1, 1 / 3, 1e-200])
def test_an_edge_between_two_scores_stays_there_under_any_weight(weight):
    score = np.arange(100.0)
    table = M.gains_table(score % 2, score, sample_weight=np.full(100, weight))
    assert table.min_score.tolist() == list(range(90, -1, -10))


@pytest.mark.parametrize("label", [0, 1])
def test_gains_of_one_class(label):
    with pytest.warns(UserWarning, match="Only one class"):
        table = M.gains_table([label] * 4, [1, 2, 3, 4], n_bins=2)
    assert table.rate.tolist() == [label] * 2
    assert np.isnan(table.ks).all()


def test_calibration_of_two_classes():
    # Up to 0.5: a mean of 0.3 against 1/3. Above: 0.8 against 1/2.
    y, p = np.array(list("nnyny")), np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    for given, options in (p, {"pos_label": "y"}), (np.column_stack([1 - p, p]), {}):
        assert M.calibration_error(y, given, n_bins=2, **options) == pytest.approx((3 / 30 + 2 * 0.3) / 5)
        assert M.calibration_error(y, given, n_bins=2, kind="maximum", **options) == pytest.approx(0.3)


def test_calibration_of_the_likeliest_class():
    # Two rows claim 0.4 for a tie, and one has its class in the tie. The last claims 0.8 and is right.
    y, proba = np.array([0, 2, 1]), np.array([[0.4, 0.4, 0.2], [0.4, 0.4, 0.2], [0.1, 0.8, 0.1]])
    expected = (2 * abs(0.25 - 0.4) + 0.2) / 3
    for found in (
        M.calibration_error(y, proba),
        M.calibration_error(np.eye(3)[y], proba),
        R.calibration_error(y, proba),
    ):
        assert found == pytest.approx(expected)


def test_quantile_bins_follow_the_weights_and_keep_ties_together():
    y, p = np.array([0, 1, 0, 0]), np.array([0.01, 0.02, 0.02, 0.03])
    options = {"n_bins": 2, "strategy": "quantile", "kind": "maximum"}
    assert M.calibration_error(y, p, **options) == pytest.approx(0.95 / 3)
    assert M.calibration_error(y, p, sample_weight=[0.3, 0.1, 0.1, 0.1], **options) == pytest.approx(0.93 / 3)


@pytest.mark.parametrize(
    ("metric", "output", "options", "message"),
    [
        (M.gains_table, [0.1, 0.2], {"n_bins": 0}, "n_bins"),
        (M.gains_table, [0.1, np.nan], {}, "NaN"),
        (M.calibration_error, [0.1, 0.2], {"kind": "mean"}, "kind"),
        (M.calibration_error, [0.1, 0.2], {"strategy": "equal"}, "strategy"),
        (M.calibration_error, [0.1, 1.2], {}, r"outside \[0, 1\]"),
        (M.calibration_error, [0.1, 0.2], {"sample_weight": [1, -1]}, "sample_weight"),
    ],
)
def test_bad_input(metric, output, options, message):
    with pytest.raises(ValueError, match=message):
        metric([0, 1], output, **options)
