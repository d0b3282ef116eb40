"""The joint distribution, samples from it, and the equivalent linear model."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import trapezoid

from fastlin import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from tests.naive_bayes.cases import counts


def _outcomes(model):
    """Every possible row, and how many sequences of two words give it."""
    if isinstance(model, MultinomialNB):
        return np.unique([a + b for a, b in product(np.eye(3), repeat=2)], axis=0, return_counts=True)
    sizes = getattr(model, "n_categories_", [2] * 3)
    return np.array(list(product(*map(range, sizes))), float), 1


@pytest.mark.parametrize("Model", [BernoulliNB, CategoricalNB, MultinomialNB])
@pytest.mark.parametrize("alpha", [0, 1])
def test_probabilities_sum_to_one_and_samples_follow_them(Model, alpha):
    X, y, weight = counts(d=3)
    model = Model(alpha=alpha).fit(np.minimum(X, 2), y, weight)
    rows, ways = _outcomes(model)
    assert_allclose(np.sum(ways * np.exp(model.score_samples(rows))), 1)
    n, expected = 40_000, (ways * np.exp(model.predict_joint_log_proba(rows)).T).T
    drawn, labels = model.sample(n, random_state=0, **({"length": 2} if Model is MultinomialNB else {}))
    found = np.array([np.bincount(labels[(drawn == row).all(axis=1)], minlength=3) for row in rows]) / n
    assert (np.abs(found - expected) <= 4.5 * np.sqrt(expected / n)).all()


def test_the_gaussian_density_integrates_to_one_and_samples_follow_it():
    X, y, weight = counts(d=1)
    model, grid = GaussianNB().fit(X, y, weight), np.linspace(-20, 20, 4001)
    assert_allclose(trapezoid(np.exp(model.score_samples(grid[:, None])), grid), 1)
    again = GaussianNB().fit(*model.sample(100_000, random_state=0))
    for name in ("theta_", "var_", "class_prior_"):
        assert_allclose(getattr(again, name), getattr(model, name), rtol=0.05)


def test_samples_repeat_with_their_seed_and_carry_the_labels():
    model = GaussianNB().fit([[0.0], [1], [8], [9]], ["low", "low", "high", "high"])
    X, y = model.sample(50, random_state=3)
    assert_array_equal(X, model.sample(50, random_state=3)[0])
    assert_array_equal(model.predict(X), y)
    with pytest.raises(ValueError, match="n_samples"):
        model.sample(0)


def test_complement_has_no_density():
    assert not hasattr(ComplementNB, "sample") and not hasattr(ComplementNB, "score_samples")


@pytest.mark.parametrize("Model", [BernoulliNB, ComplementNB, MultinomialNB])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_equivalent_weights_give_the_same_scores(Model, classes):
    X, y, _ = counts(classes=classes)
    model = Model().fit(X, y)
    joint = model.predict_joint_log_proba(X)
    scores = (X > 0 if Model is BernoulliNB else X) @ model.coef_.T + model.intercept_
    assert_allclose(scores, np.diff(joint) if classes == 2 else joint, atol=1e-12, strict=True)
    assert not hasattr(Model(), "coef_")
