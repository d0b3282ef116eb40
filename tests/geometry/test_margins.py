import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import linprog, nnls

from fastlin import Perceptron, reference
from fastlin.geometry import maximum_margin_plane, mistake_bound, separating_plane
from tests.support import FORMS, classification, col


def separable(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, X @ rng.standard_normal(d) > 0.3


def assert_is_widest(plane, X, y):
    """The optimality conditions: feasible, and w is a balanced, positive combination of the nearest rows."""
    t = np.where(y, 1, -1)
    margins = t * (X @ plane.weights + plane.bias)
    assert margins.min() > 1 - 1e-9
    support = margins < 1 + 1e-8
    rows = X[support].toarray() if sp.issparse(X) else X[support]
    G = t[support, None] * np.column_stack([rows, np.ones(len(rows))])
    assert nnls(G.T, np.append(plane.weights, 0))[1] < 1e-8 * np.linalg.norm(plane.weights)


@pytest.mark.parametrize("seed", range(30))
def test_small_grids_match_exhaustive_search(seed):
    """Whole coordinates bring repeated rows, collinear rows and hulls that just touch."""
    rng = np.random.default_rng(seed)
    X, t = rng.integers(-2, 3, (6, 2 + seed % 2)).astype(float), np.array([-1, 1] * 3)
    expected = reference.maximum_margin_plane(X, t)
    assert (separating_plane(X, t) is None) == (expected is None)
    if expected is None:
        assert mistake_bound(X, t) == np.inf
        with pytest.raises(ValueError, match="not linearly separable"):
            maximum_margin_plane(X, t)
        return
    plane = maximum_margin_plane(X, t)
    assert_allclose([*plane.weights, plane.bias], expected, atol=1e-9)
    augmented = reference.maximum_margin_plane(X, t, penalize_intercept=True)
    assert mistake_bound(X, t) == pytest.approx(((X**2).sum(axis=1).max() + 1) * augmented @ augmented)


def test_random_labels_agree_with_linear_programming_in_any_units():
    """With twice as many rows as dimensions, half of all labellings are separable (Cover, 1965)."""
    rng, answers = np.random.default_rng(0), []
    for _ in range(30):
        X, t = rng.standard_normal((22, 10)), np.array([-1, 1] * 11)
        G = t[:, None] * np.column_stack([X, np.ones(22)])
        answers.append(linprog(np.zeros(11), -G, -np.ones(22), bounds=(None, None)).status == 0)
        redundant = np.column_stack([X, X[:, 0], X[:, 1] - X[:, 2], np.ones(22)])
        for rows in (X, redundant, (X + 1e5) * 10.0 ** rng.integers(-100, 100, 10)):
            plane = separating_plane(rows, t)
            assert (plane is not None) == answers[-1]
            assert plane is None or plane.margin(rows, t) > 0
    assert 5 < sum(answers) < 25


@pytest.mark.parametrize("gap", [1e-6, 1e-12])
def test_a_narrow_gap_is_told_from_a_narrow_overlap(gap):
    def rows(gap):
        return np.array([[0, 0], [1, 1], [0, 1], [0.5 + gap, 0.5], [1, 0]]), [0, 0, 0, 1, 1]

    assert maximum_margin_plane(*rows(gap)).margin(*rows(gap)) == pytest.approx(gap / 8**0.5, rel=1e-2)
    assert separating_plane(*rows(0)) is None
    assert separating_plane(*rows(-gap)) is None


def test_the_widest_plane_uses_a_tiny_column_when_only_that_separates():
    X = np.array([[-1e9, -1e-9], [2e9, -1e-9], [-2e9, 1e-9], [1e9, 1e-9]])
    assert maximum_margin_plane(X, [0, 0, 1, 1]).margin(X, [0, 0, 1, 1]) == pytest.approx(
        1e-9, rel=1e-9, abs=0
    )


@pytest.mark.parametrize(("n", "d"), [(100_000, 20), (40, 300)])
def test_large_problems_meet_the_optimality_conditions(n, d):
    X, y = separable(n, d)
    assert_is_widest(maximum_margin_plane(X, y), X, y)
    assert separating_plane(np.vstack([X, X[y].mean(axis=0)]), np.append(y, False)) is None


def test_wide_sparse_rows():
    X = sp.random_array((150, 3000), density=0.01, format="csr", rng=0)
    y = np.arange(150) % 3 == 0
    assert_is_widest(maximum_margin_plane(X, y), X, y)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_plane(form):
    X, _ = classification()
    y = X[:, 0] - X[:, 1] > 0.3
    assert_is_widest(maximum_margin_plane(FORMS[form](X), y), X, y)
    assert mistake_bound(FORMS[form](X), y) == pytest.approx(mistake_bound(X, y))


def test_moving_and_scaling_the_rows_moves_the_plane_with_them():
    X, y = separable(300, 4)
    plane, moved = maximum_margin_plane(X, y), maximum_margin_plane(1e-150 * (X + 1e4), y)
    assert_allclose(1e150 * moved.signed_distance(1e-150 * (X + 1e4)), plane.signed_distance(X), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_the_perceptron_keeps_within_the_bound(seed):
    X, y = separable(60, 3, seed)
    mistakes = Perceptron(tol=None, random_state=seed).fit(X, y).mistakes_
    assert mistakes[-1] == 0
    assert mistakes.sum() <= mistake_bound(X, y) < np.inf


def test_the_bound_can_be_reached():
    """The rows (-1, 1) and (1, 1) are orthogonal, so each costs one mistake."""
    assert mistake_bound(col([-1, 1]), [0, 1]) == pytest.approx(2)
    assert Perceptron().fit(col([-1, 1]), [0, 1]).mistakes_.sum() == 2


@pytest.mark.parametrize("function", [separating_plane, maximum_margin_plane, mistake_bound])
def test_bad_input_is_refused(function):
    with pytest.raises(ValueError, match=r"NaN in column 0 \(first at row 1\)"):
        function(col([0, np.nan]), [0, 1])
    for y in ([0, 0, 0], [0, 1, 2]):
        with pytest.raises(ValueError, match="exactly 2"):
            function(col([0, 1, 2]), y)
