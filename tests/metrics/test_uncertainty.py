"""Intervals and tests against their definitions and SciPy, and seeded simulations of their coverage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import fastlin
import fastlin.metrics as M
from fastlin.metrics import _sorted
from fastlin.reference import metrics as R

TRUE_AUC = stats.norm.cdf(1 / np.sqrt(2))  # Unit normals one apart.


def sample(rng, n):
    y = (rng.random(n) < 0.3).astype(int)
    return y, y + rng.standard_normal(n)


def assert_rate(events, expected):
    """Within three standard errors of the simulation."""
    assert abs(np.mean(events) - expected) <= 3 * np.sqrt(expected * (1 - expected) / len(events))


@pytest.mark.parametrize("digits", [0, 9])
def test_delong_equals_its_definition(digits):
    rng = np.random.default_rng(0)
    y, a = sample(rng, 150)
    a, b = a.round(digits), (a + rng.standard_normal(150)).round(digits)
    cov, auc, z = R.delong_covariance(y, [a, b]), R.roc_auc_score(y, a), stats.norm.ppf(0.95)
    difference, error = auc - R.roc_auc_score(y, b), np.sqrt(cov[0, 0] + cov[1, 1] - 2 * cov[0, 1])
    test = (
        difference,
        difference - z * error,
        difference + z * error,
        difference / error,
        2 * stats.norm.sf(abs(difference) / error),
    )
    # Neither the weights' scale nor rows without weight matter.
    for rows, w in (np.arange(150), None), (np.arange(170) % 150, 7.0 * (np.arange(170) < 150)):
        assert_allclose(
            M.Ranking(y[rows], a[rows], w).roc_auc_interval(0.9),
            auc + z * np.sqrt(cov[0, 0]) * np.array([0, -1, 1]),
        )
        assert_allclose(M.delong_test(y[rows], a[rows], b[rows], sample_weight=w, confidence=0.9), test)


def test_delong_on_many_rows():
    y, a = sample(np.random.default_rng(1), 300_000)
    assert M.delong_test(y, a, 2 * a) == (0, 0, 0, 0, 1)
    # Against a constant score, the test of the difference is the interval of the one AUC.
    assert_allclose(
        np.add(M.delong_test(y, a, 0 * a)[:3], 0.5), M.Ranking(y, a).roc_auc_interval(), rtol=1e-10
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_delong_covers_and_holds_its_level(weighted):
    rng, covered, rejected = np.random.default_rng(2), [], []
    for _ in range(1000):
        y, a = sample(rng, 600)
        b = y + 0.6 * (a - y) + 0.8 * rng.standard_normal(600)
        w = rng.uniform(0.2, 3, 600) if weighted else None
        _, low, high = M.Ranking(y, a, w).roc_auc_interval()
        covered.append(low <= TRUE_AUC <= high)
        rejected.append(M.delong_test(y, a, b, sample_weight=w).pvalue < 0.05)
    assert_rate(covered, 0.95)
    assert_rate(rejected, 0.05)


def test_bootstrap_covers():
    def precision(t):
        return 1 / (1 + 0.7 * stats.norm.sf(t) / (0.3 * stats.norm.sf(t - 1)))

    truth = integrate.quad(lambda t: precision(t) * stats.norm.pdf(t - 1), -8, 10)[0]
    rng, covered = np.random.default_rng(3), []
    for _ in range(200):
        ranking = M.Ranking(*sample(rng, 500))
        _, low, high = ranking.bootstrap(
            "average_precision", n_resamples=100, confidence=0.8, random_state=rng
        )
        covered.append(low <= truth <= high)
    assert_rate(covered, 0.8)


@pytest.mark.parametrize("stratified", [False, True])
def test_bootstrap_agrees_with_delong_without_sorting_on_any_threads(stratified, monkeypatch):
    rng = np.random.default_rng(4)
    ranking = M.Ranking(*sample(rng, 20_000), rng.integers(3, size=20_000))
    monkeypatch.delattr(_sorted, "sort")
    found = []
    for threads in 1, 3:
        with fastlin.num_threads(threads):
            found.append(ranking.bootstrap(n_resamples=600, stratified=stratified, random_state=0))
    expected = ranking.roc_auc_interval()
    assert found[0] == found[1]
    assert_allclose(found[0], expected, rtol=0, atol=0.1 * (expected.high - expected.low))


def test_bootstrap_of_a_function_and_of_a_rare_class():
    ranking = M.Ranking([1, 0, 0, 0, 0], [5, 4, 3, 2, 1])
    assert ranking.bootstrap(n_resamples=50, random_state=0) == (1, 1, 1)
    assert ranking.bootstrap(lambda r: r.positives + r.negatives, n_resamples=50, random_state=0) == (5, 5, 5)
    assert ranking.bootstrap(lambda r: r.positives, n_resamples=50, random_state=0).high > 1
    assert ranking.bootstrap(lambda r: r.positives, n_resamples=50, stratified=True) == (1, 1, 1)


def test_wilson_equals_scipy_and_covers():
    for k in 0, 1, 17, 40:
        expected = stats.binomtest(k, 40).proportion_ci(0.9, "wilson")
        assert_allclose(M.wilson_interval(k, 40, confidence=0.9), [k / 40, *expected])
    rng = np.random.default_rng(5)
    rates = rng.random(4000)
    _, low, high = M.wilson_interval(rng.binomial(100, rates), 100)
    assert_rate((low <= rates) & (rates <= high), 0.95)


@pytest.mark.parametrize("arguments", [(3, 2), (-1, 2), (0, 0), (np.nan, 2)])
def test_wilson_refuses_what_is_no_rate(arguments):
    with pytest.raises(ValueError, match="successes <= trials"):
        M.wilson_interval(*arguments)


def test_mcnemar():
    y = np.full(30, "x")
    a, b = (
        np.array(list(text))
        for text in ("x" * 12 + "y" * 4 + "x" * 9 + "y" * 5, "z" * 12 + "x" * 13 + "z" * 5)
    )
    assert_allclose(M.mcnemar_test(y, a, b), [12, 4, 4, stats.binomtest(4, 16).pvalue])
    assert_allclose(M.mcnemar_test(y, a, b, exact=False), [12, 4, 49 / 16, stats.chi2.sf(49 / 16, 1)])
    assert M.mcnemar_test(y, a, a) == M.mcnemar_test(y, a, a, exact=False) == (0, 0, 0, 1)
    with pytest.raises(ValueError, match="pred_b has 29"):
        M.mcnemar_test(y, a, b[1:])
