import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import mannwhitneyu

from fastlin import (
    FisherDiscriminant,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
    RidgeClassifier,
)
from tests.textbook import table


def test_watermelon():
    """Zhou, exercise 3.5. The book prints no answer; these are computed from its table."""
    melons = table("watermelon_3.0_alpha.csv")
    X, y = melons[["密度", "含糖率"]], melons["好瓜"]
    lda, fisher = LinearDiscriminantAnalysis().fit(X, y), FisherDiscriminant().fit(X, y)
    assert_allclose(lda.coef_, [[2.4906668818138558, 12.558164640445053]])
    assert_allclose(lda.intercept_, [-4.168785080151907])
    assert (lda.predict(X) != y).sum() == 5
    # The book's w = inv(Sw) (mean 0 - mean 1) points the other way.
    assert_allclose(-fisher.direction_, [-0.1945412496178398, -0.9808943379371344])
    length = fisher.criterion_ / (fisher.direction_ @ (fisher.means_[1] - fisher.means_[0]))
    assert_allclose(-length * fisher.direction_, [-0.14650981657728568, -0.738715567085003])


@pytest.mark.parametrize(
    "model, published, errors",
    [
        (RidgeClassifier(alpha=0), [0.48, 0.67], [252, 308]),
        (LinearDiscriminantAnalysis(), [0.32, 0.56], [167, 257]),
        (QuadraticDiscriminantAnalysis(), [0.01, 0.53], [6, 244]),
        (QuadraticDiscriminantAnalysis(ddof=1), [0.01, 0.53], [6, 244]),
    ],
    ids=["least squares", "lda", "qda", "unbiased qda"],
)
def test_vowels(model, published, errors):
    """The Elements of Statistical Learning, table 4.1: training and test error."""
    parts = [table(f"esl_vowel_{part}.csv") for part in ("train", "test")]
    model.fit(parts[0].filter(like="x."), parts[0]["y"])
    wrong = [model.predict(part.filter(like="x.")) != part["y"] for part in parts]
    assert [rows.sum() for rows in wrong] == errors
    assert [round(rows.mean(), 2) for rows in wrong] == published


@pytest.mark.parametrize(
    "ddof, cut, tn_fp_fn_tp",
    [(1, 0.5, [9644, 23, 252, 81]), (1, 0.2, [9432, 235, 138, 195]), (0, 0.2, [9431, 236, 138, 195])],
)
def test_credit_card_default(ddof, cut, tn_fp_fn_tp):
    """An Introduction to Statistical Learning, tables 4.4 and 4.5. Maximum likelihood differs by one row."""
    people = table("islr_default.csv")
    X, y = np.c_[people["balance"], people["student"] == "Yes"], (people["default"] == "Yes").to_numpy()
    risk = LinearDiscriminantAnalysis(ddof=ddof).fit(X, people["default"]).predict_proba(X)[:, 1]
    assert np.bincount(2 * y + (risk > cut)).tolist() == tn_fp_fn_tp
    auc = mannwhitneyu(risk[y], risk[~y]).statistic / (y.sum() * (~y).sum())
    assert auc == pytest.approx(0.9495584339900053)
