"""The books' worked examples of naive Bayes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import CategoricalNB, GaussianNB, NaiveBayes
from tests.textbook import table


def _watermelons():
    melons = table("watermelon_3.0.csv")
    return melons.drop(columns=["编号", "好瓜"]), melons["好瓜"]


@pytest.mark.parametrize(
    ("ddof", "joint", "std", "density"),
    [
        (
            1,
            [6.858424e-5, 0.05237872],
            [[0.1947187, 0.1292105], [0.1077947, 0.1009239]],
            [[1.203304, 1.959012], [0.06622115, 0.7880521]],
        ),
        (
            0,
            [4.365877e-5, 0.04455231],
            [[0.1835825, 0.1208654], [0.1016298, 0.0944057]],
            [[1.194155, 1.962492], [0.04247746, 0.6691128]],
        ),
    ],
)
def test_zhou_section_7_3(ddof, joint, std, density):
    # The book has ddof=1. Its 6.80e-5 is a product of rounded factors.
    X, y = _watermelons()
    model = NaiveBayes(alpha=0, ddof=ddof).fit(X, y)
    assert model.classes_.tolist() == ["否", "是"]
    assert model.predict(X[:1]) == ["是"]
    assert_allclose(np.exp(model.class_log_prior_), [9 / 17, 8 / 17])
    assert_allclose(np.exp(model.predict_joint_log_proba(X[:1])), [joint], rtol=1e-6)
    normals = [model.tables_[column] for column in ("密度", "含糖率")]
    assert_allclose([t["mean"] for t in normals], [[0.4961111, 0.57375], [0.1542222, 0.27875]], rtol=1e-6)
    assert_allclose([t["std"] for t in normals], std, rtol=1e-6)
    factors = np.exp(model.evidence(X[:1])[0])
    assert_allclose(factors[:6] * [9, 8], [[3, 3], [3, 5], [4, 6], [2, 7], [2, 5], [6, 6]])
    assert_allclose(factors[6:], density, rtol=1e-6)


def test_zhou_laplace_correction():
    model = NaiveBayes(smooth_prior=True).fit(*_watermelons())
    assert_allclose(np.exp(model.class_log_prior_[1]), 9 / 19)
    assert_allclose(model.tables_["色泽"]["青绿"], [4 / 12, 4 / 11])
    assert_allclose(model.tables_["敲声"]["清脆"][1], 1 / 11)


@pytest.mark.parametrize(("alpha", "joint"), [(0, [1 / 15, 1 / 45]), (1, [28 / 459, 5 / 153])])
def test_li_hang_examples_4_1_and_4_2(alpha, joint):
    rows = table("lihang_4.1.csv")
    model = NaiveBayes(kinds="categorical", alpha=alpha, smooth_prior=True)
    model.fit(rows[["x1", "x2"]].to_numpy(), rows["y"])
    assert_allclose(np.exp(model.predict_joint_log_proba([[2, "S"]])), [joint])
    assert model.predict([[2, "S"]]) == [-1]


@pytest.mark.parametrize(("alpha", "posterior"), [(0, 0.75), (1, 0.64)])
def test_li_hang_on_codes_with_an_unsmoothed_prior(alpha, posterior):
    rows = table("lihang_4.1.csv")
    codes = np.column_stack([rows["x1"] - 1, rows["x2"].map("SML".index)])
    assert_allclose(CategoricalNB(alpha=alpha).fit(codes, rows["y"]).predict_proba([[1, 0]])[0, 0], posterior)


def test_mitchell_play_tennis():
    days, query = table("playtennis.csv"), [["Sunny", "Cool", "High", "Strong"]]
    model = NaiveBayes(alpha=0).fit(days.drop(columns="PlayTennis").to_numpy(), days["PlayTennis"])
    assert_allclose(np.exp(model.predict_joint_log_proba(query)), [[0.0206, 0.0053]], atol=5e-5)
    assert_allclose(model.predict_proba(query)[0, 0], 0.795417348608838)
    assert model.predict(query) == ["No"]


@pytest.mark.parametrize(
    ("model", "columns", "at_half", "at_fifth"),
    [
        (NaiveBayes(alpha=0, ddof=1), ["balance", "student"], [9621, 46, 244, 89], [9339, 328, 130, 203]),
        (
            NaiveBayes(alpha=0, ddof=1),
            ["balance", "income", "student"],
            [9615, 52, 241, 92],
            [9320, 347, 128, 205],
        ),
        (GaussianNB(), ["balance", "student"], [9618, 49, 238, 95], [9328, 339, 130, 203]),
    ],
)
def test_islr_tables_4_8_and_4_9(model, columns, at_half, at_fifth):
    # The first case is the book's.
    accounts = table("islr_default.csv")
    X, y = accounts.assign(student=accounts["student"] == "Yes")[columns], accounts["default"] == "Yes"
    probability = model.fit(X, y).predict_proba(X)[:, 1]
    for threshold, tn_fp_fn_tp in ((0.5, at_half), (0.2, at_fifth)):
        assert np.bincount(2 * y + (probability > threshold)).tolist() == tn_fp_fn_tp
