"""Bins, steps, ramps and splines, and the histogram behind them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

import fastlin as F
from fastlin._tables.histograms import MOST_CELLS
from tests.tables.support import assert_same, dense, encoded

SHAPES = ["bins", "steps", "ramps", "splines"]
NEW = np.array([-50.0, 0, 0.5, 24.9, 25, 50, 74, 99, 1e9])


@pytest.mark.parametrize("sparse", [False, True])
def test_each_basis_on_quartiles(sparse):
    def basis(shape):
        found = encoded({"a": np.arange(100)}, {"a": NEW}, bases=shape, n_bins=4, sparse=sparse)
        assert_allclose(found.pop("a"), (NEW - 49.5) / np.arange(100).std())
        return found

    bins, steps, ramps, splines = map(basis, SHAPES)
    assert list(bins) == ["a<25", "25<=a<50", "50<=a<75", "a>=75"]
    assert_array_equal(bins, np.eye(4)[[0, 0, 0, 0, 1, 2, 2, 3, 3]])
    assert list(steps) == ["a>=25", "a>=50", "a>=75"]
    assert_array_equal(steps, NEW[:, None] >= [25, 50, 75])
    knots = [0, 25, 50, 75, 99]
    assert list(ramps) == ["a:ramp(0, 25)", "a:ramp(25, 50)", "a:ramp(50, 75)", "a:ramp(75, 99)"]
    assert_allclose(ramps.T, [np.interp(NEW, knots[j : j + 2], [0, 1]) for j in range(4)])
    expected = BSpline.design_matrix(NEW.clip(0, 99), [0] * 3 + knots + [99] * 3, 3).toarray()
    assert_allclose(splines, expected, atol=1e-15)
    assert list(splines)[::6] == ["a:spline(0, 25)", "a:spline(75, 99)"]


@pytest.mark.parametrize("n", [1_000, 5 * MOST_CELLS])
@pytest.mark.parametrize("shared", [0.0, 0.37, -1.5])
def test_a_value_that_many_rows_share_has_a_bin_of_its_own(n, shared):
    x = np.random.default_rng(0).standard_normal(n)
    x[::3] = shared
    bins = encoded({"a": x}, bases="bins", n_bins=8).drop(columns="a").to_numpy()
    assert_array_equal(bins[:, bins[0].argmax()], x == shared)
    # The other rows are cut in seven equal shares, one of which the shared value may split.
    others = np.sort(bins[x != shared].mean(axis=0))[::-1]
    assert_allclose(others[:6], 1 / 7, atol=0.005)


def test_few_values_have_a_bin_each_and_two_need_none():
    table = {"a": [1, 2, 2, 7] * 5, "two": [3, 4] * 10, "flag": [True, False] * 10, "c": ["x"] * 20}
    assert list(encoded(table, bases="bins")) == ["a", "a<2", "2<=a<7", "a>=7", "two", "flag", "c=x"]


def test_a_gap_counts_as_the_median():
    found = encoded({"a": [1, 2, 3, 4, 100, None]}, {"a": [None, 3]}, bases="steps")
    assert found.drop(columns="a").to_numpy().tolist() == [[1, 1, 0, 0, 1], [1, 1, 0, 0, 0]]


@pytest.mark.parametrize("shape", SHAPES)
def test_any_order_gives_the_same_basis_in_bounded_memory(shape):
    rng, n = np.random.default_rng(0), 4 * MOST_CELLS
    table = pd.DataFrame(
        {
            "normal": np.where(rng.random(n) < 0.2, 0.25, rng.standard_normal(n)),
            "offset": 2.0**30 + rng.integers(10**6, size=n),
            "skewed": np.where(rng.random(n) < 0.5, -0.0, rng.lognormal(0, 8, n)),
        }
    ).mask(rng.random((n, 3)) < 0.01)
    whole = F.TableEncoder(bases=shape).fit(table)
    for rows in table.sort_values("normal"), table.sort_values("skewed")[::-1]:
        parts = [rows[:10], rows[10:3000], rows[3000:20000], rows[20000:]]
        stepped = F.TableEncoder(bases=shape).fit(F.Dataset.from_batches(parts.copy))
        assert_same(stepped, whole, table[:500])
        for name, found in stepped.statistics_.items():
            assert len(found["histogram"]["values"]) <= MOST_CELLS
            np.testing.assert_equal(found["histogram"], whole.statistics_[name]["histogram"])


@pytest.mark.parametrize("shape", ["steps", "ramps"])
def test_bounds_make_the_effect_monotone(shape):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 3000)
    y = x / 3 + 2 * np.sin(x) + rng.logistic(size=3000) > 2
    encoder = F.TableEncoder(bases=shape).fit({"x": x})
    grid = encoder.transform({"x": np.linspace(-1, 11, 200)})
    free, bounded = (
        np.diff(
            F.LogisticRegression(bounds=bounds).fit(encoder.transform({"x": x}), y).decision_function(grid)
        )
        for bounds in (None, (0, None))
    )
    assert free.min() < -0.01
    assert bounded.min() >= -1e-12
    assert bounded.sum() > 2


def test_errors_name_the_column():
    table = pd.DataFrame({"a": [1.0, 2, 3], "c": ["1", "2", "3"], "d": pd.date_range("2020", periods=3)})
    for settings, message in [
        ({"bases": "wavelets"}, "bases"),
        ({"bases": ["a"]}, "bases"),
        ({"bases": "bins", "n_bins": 1}, "n_bins"),
        ({"bases": "bins", "n_bins": {"a": 1}}, "n_bins"),
        ({"bases": {"z": "bins"}}, "bases has the column 'z'"),
        ({"bases": {"c": "bins"}}, "'c', which was not read as numbers"),
        ({"bases": {"d": "bins"}}, "'d', which was not read as numbers"),
        ({"bases": {"a": "bins"}, "drop": ["a"]}, "'a', which drop leaves out"),
    ]:
        with pytest.raises(ValueError, match=message):
            F.TableEncoder(**settings).fit(table)
    parsed = F.TableEncoder({"c": "number"}, bases={"c": "steps"}, drop=["a", "d"]).fit(table)
    assert_array_equal(dense(parsed.transform(table))[:, 1:], [[0, 0], [1, 0], [1, 1]])
    with pytest.raises(ValueError, match="'a' had a basis in only some"):
        F.TableEncoder().fit(table).set_params(bases="bins").partial_fit(table)


def test_each_column_may_have_its_own_number_of_bins():
    table = dict.fromkeys("abc", np.arange(160))
    plans = F.TableEncoder(bases="bins", n_bins={"a": 2, 1: 4}).fit(table).plans_
    edges = [plans[name]["basis"]["points"].tolist() for name in "abc"]
    assert edges == [[80], [40, 80, 120], list(range(10, 160, 10))]
