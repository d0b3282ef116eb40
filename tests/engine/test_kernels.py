import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import num_threads, reference
from fastlin._data.training_set import TrainingSet
from fastlin._kernels.elementary import exp_nonpositive, log1p_nonnegative
from fastlin._objective.curvature import Request, diagonal_terms, exact_terms
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.preconditioners import Centred
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._stats.moments import ColumnMoments, ScatterMoments
from tests.support import FORMS, classification


def test_our_exp_and_log1p_are_right_to_the_last_digits():
    sizes = np.r_[0, np.logspace(-300, 2.85, 3000), np.linspace(0, 5, 1000)]
    assert_allclose([exp_nonpositive(-x) for x in sizes], np.exp(-sizes), rtol=5e-16)
    assert_allclose([log1p_nonnegative(x) for x in sizes], np.log1p(sizes), rtol=7e-16)
    assert exp_nonpositive(-np.inf) == 0
    assert np.isnan([exp_nonpositive(np.nan), log1p_nonnegative(np.nan)]).all()


def problem_at_random_point(X, y, weight=None):
    data = TrainingSet.of(X, y, weight)
    problem = Problem(data.source, data.class_totals, LOGISTIC, Penalty())
    return problem, np.random.default_rng(0).standard_normal(problem.layout.size)


@pytest.mark.parametrize("form", ["float64", "float32", "csr", "csr-repeats"])
@pytest.mark.parametrize(("n", "d", "classes"), [(67, 1, 2), (130, 37, 2), (129, 9, 3), (258, 21, 6)])
def test_the_fused_loss_and_gradient_equal_the_reference(n, d, classes, form):
    X, y = classification(n, d, classes)
    weight = np.linspace(0, 2, n)
    problem, theta = problem_at_random_point(FORMS[form](X), y, weight)
    point, (W, b) = problem.evaluate(theta), problem.layout.split(theta)
    assert point.value == pytest.approx(
        reference.logistic_objective(X, y, W, b, np.inf, 0, weight), rel=1e-13
    )
    assert_allclose(
        point.gradient, problem.layout.join(*reference.logistic_gradient(X, y, W, b, weight)), atol=1e-12
    )


@pytest.mark.parametrize("wrap", [np.array, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_hessian_is_the_derivative_of_the_gradient(classes, wrap):
    X, y = classification(200, 8, classes, density=0.15)
    problem, theta = problem_at_random_point(wrap(X), y, np.linspace(0, 2, 200))
    hessian = Centred(problem.layout, exact_terms(problem, Request(theta, True)), free_bias=True)
    direction = np.cos(np.arange(len(theta)))
    ahead, behind = (problem.evaluate(theta + h * hessian.step(direction)).gradient for h in (1e-6, -1e-6))
    assert_allclose(hessian.matrix @ direction, hessian.gradient(ahead - behind) / 2e-6, atol=1e-6)
    blocks = exact_terms(problem, Request(theta, False))
    assert_allclose(diagonal_terms(problem, theta)[2], [block.scatter.diagonal() for block in blocks])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("density", [0.05, 0.7])
def test_moments_keep_their_digits_beside_a_large_offset(density, form):
    X, y = classification(1500, 12, 3, density=density)
    weight = np.arange(len(y)) % 4
    scatter = np.array(
        [np.cov(X[y == k].T, fweights=weight[y == k], ddof=0) * weight[y == k].sum() for k in range(3)]
    )
    X[:, 2] += 2**20
    source = TrainingSet.of(FORMS[form](X), y, weight).source
    assert_allclose(ScatterMoments.of(source, 3).scatter, scatter, atol=1e-7)
    assert_allclose(ScatterMoments.of(source, 3, pooled=True).scatter[0], scatter.sum(axis=0), atol=1e-7)
    assert_allclose(ColumnMoments.of(source, 3).scatter, np.einsum("kjj->kj", scatter), rtol=1e-8)


@pytest.mark.parametrize("form", ["float64", "fortran", "csr", "arrow", "pandas", "polars"])
def test_many_shards_merge_to_the_same_bits_on_any_number_of_threads(form):
    X, y = classification(70_000, 12, 3)
    source = TrainingSet.of(FORMS[form](X), y).source
    results = []
    for count in (1, 3):
        with num_threads(count), serial_blas:
            results.append(ScatterMoments.of(source, 3).scatter)
    assert_array_equal(*results)
    assert_allclose(results[0][1], np.cov(X[y == 1].T, ddof=0) * np.sum(y == 1), atol=1e-7)
    for visit in source.walk(seed=1):
        assert_array_equal(visit.block.y[visit.rows], y[visit.numbers])
        if not source.is_sparse:
            assert_array_equal(visit.block.X[visit.rows], X[visit.numbers])
