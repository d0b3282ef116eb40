"""Standard errors and z from the books, at default tolerances. The intercept comes first."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import LogisticRegression
from tests.textbook import table


def summary(X, y):
    return LogisticRegression(C=np.inf).fit(X, y).summary(X, y)


def test_zhou_exercise_3_3():
    melons = table("watermelon_3.0_alpha.csv")
    found = summary(melons[["密度", "含糖率"]], melons["好瓜"])
    assert found.terms == ["intercept", "密度", "含糖率"]
    assert_allclose(found.std_error, [2.880440135, 4.053252390, 6.880106598], rtol=1e-7)
    assert_allclose(found.z, [-1.537565199, 0.7792087337, 1.819913051], rtol=1e-7)
    assert found.log_likelihood == pytest.approx(-8.683660584232864, rel=1e-12)
    # Each Chinese character takes two places on a screen.
    assert len({len(line.encode("gbk")) for line in str(found).splitlines()[3:7]}) == 1


# The book's own z differ from those of a converged fit in the last digit or two.
@pytest.mark.parametrize(
    ("columns", "errors", "z", "slack", "log_likelihood"),
    [
        (
            "sbp tobacco ldl famhist obesity alcohol age",
            [0.964, 0.006, 0.026, 0.057, 0.225, 0.029, 0.004, 0.01],
            [-4.285, 1.023, 3.034, 3.219, 4.178, -1.187, 0.136, 4.184],
            0.005,
            -241.58701618236952,
        ),
        (
            "tobacco ldl famhist age",
            [0.498, 0.026, 0.054, 0.223, 0.01],
            [-8.45, 3.16, 3.09, 4.14, 4.52],
            [0.015, 0.005, 0.005, 0.005, 0.005],
            -242.7219305031241,
        ),
    ],
)
def test_esl_tables_4_2_and_4_3(columns, errors, z, slack, log_likelihood):
    heart = table("esl_saheart.csv")
    found = summary(heart.assign(famhist=heart["famhist"] == "Present")[columns.split()], heart["chd"])
    assert found.std_error.round(3).tolist() == errors
    assert np.all(np.abs(found.z - z) < slack)
    assert found.log_likelihood == pytest.approx(log_likelihood, rel=1e-12)


@pytest.mark.parametrize(
    ("columns", "printed", "errors", "z"),
    [
        ("balance", [0.3612, 0.0002], [0.3611687253, 0.0002203762372], [-29.49128725, 24.95240415]),
        ("student", [0.0707, 0.115], [0.07071318359, 0.1150189448], [-49.55409422, 3.520177322]),
        (
            "balance income student",
            [0.4923, 0.0002, 0.0082, 0.2362],
            [0.4922726497, 0.0002319044257, 0.008202765619, 0.2362569264],
            [-22.0793197, 24.73650621, 0.3698082159, -2.737595118],
        ),
    ],
)
def test_islr_tables_4_1_to_4_3(columns, printed, errors, z):
    credit = table("islr_default.csv")
    credit = credit.assign(student=credit["student"] == "Yes", income=credit["income"] / 1000)
    found = summary(credit[columns.split()], credit["default"])
    assert_allclose(found.std_error, printed, atol=1e-4, rtol=0)
    assert_allclose(found.std_error, errors, rtol=1e-6)
    assert_allclose(found.z, z, rtol=1e-6)
