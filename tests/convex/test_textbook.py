"""Unpenalised logistic fits from the books, at default tolerances. The intercept comes first."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import LogisticRegression
from tests.textbook import table


def coefficients(X, y):
    model = LogisticRegression(C=np.inf).fit(X, y)
    return np.append(model.intercept_, model.coef_)


def test_zhou_exercise_3_3():
    melons = table("watermelon_3.0_alpha.csv")
    X, y = melons[["密度", "含糖率"]], melons["好瓜"]
    assert_allclose(coefficients(X, y), [-4.42886451, 3.15832966, 12.52119579], atol=5e-9, rtol=0)
    assert (LogisticRegression(C=np.inf).fit(X, y).predict(X) != y).sum() == 5


@pytest.mark.parametrize(
    ("columns", "printed", "precise"),
    [
        (
            "sbp tobacco ldl famhist obesity alcohol age",
            [-4.13, 0.006, 0.08, 0.185, 0.939, -0.035, 0.001, 0.043],
            [
                -4.12959973,
                0.005760676691,
                0.07952563069,
                0.184779334,
                0.9391854892,
                -0.03454343376,
                0.0006065017264,
                0.04254120986,
            ],
        ),
        (
            "tobacco ldl famhist age",
            [-4.204, 0.081, 0.168, 0.924, 0.044],
            [-4.204275421, 0.08070058556, 0.1675841529, 0.9241166947, 0.04404246885],
        ),
    ],
)
def test_esl_tables_4_2_and_4_3(columns, printed, precise):
    heart = table("esl_saheart.csv")
    found = coefficients(heart.assign(famhist=heart["famhist"] == "Present")[columns.split()], heart["chd"])
    assert found.round(3).tolist() == printed
    assert_allclose(found, precise, rtol=1e-6)


@pytest.mark.parametrize(
    ("columns", "printed", "precise"),
    [
        ("balance", [-10.6513, 0.0055], [-10.65133062, 0.005498916935]),
        ("student", [-3.5041, 0.4049], [-3.504127762, 0.404887081]),
        (
            "balance income student",
            [-10.869, 0.0057, 0.003, -0.6468],
            [-10.86904521, 0.005736505266, 0.003033450119, -0.6467758082],
        ),
    ],
)
def test_islr_tables_4_1_to_4_3(columns, printed, precise):
    credit = table("islr_default.csv")
    credit = credit.assign(student=credit["student"] == "Yes", income=credit["income"] / 1000)
    found = coefficients(credit[columns.split()], credit["default"])
    assert found.round(4).tolist() == printed
    assert_allclose(found, precise, rtol=1e-6)


def test_esl_table_4_1_vowels():
    train, test = (table(f"esl_vowel_{part}.csv") for part in ("train", "test"))
    model = LogisticRegression(C=np.inf).fit(train.iloc[:, 2:], train["y"])
    assert [(model.predict(part.iloc[:, 2:]) != part["y"]).sum() for part in (train, test)] == [118, 237]
    assert -model.loss_curve_[-1] * len(train) == pytest.approx(-338.4989240705107, rel=1e-8)
